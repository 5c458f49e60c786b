"""A typed method for each of the platform's commands. Written by `make generate`: do not edit."""

from collections.abc import Sequence
from datetime import date, datetime, time

from gateway.client.calls import Calls, given
from gateway.client.outcome import Outcome
from gateway.client.portal import Blocking, blocking


class Commands(Calls):
    async def issue_task(
        self,
        task_code: str,
        *,
        key: str | None = None,
        timeout: float | None = None,
        not_after: datetime | None = None,
        repeat_of: str | None = None,
    ) -> Outcome:
        """Run a task template (`issue`)."""
        body = {"taskCode": task_code}
        return await self.command(
            "issue",
            given(body),
            key=key,
            timeout=timeout,
            not_after=not_after,
            repeat_of=repeat_of,
        )

    async def control_task(
        self,
        task_execute_code: str,
        command: int | str,
        *,
        key: str | None = None,
        timeout: float | None = None,
        not_after: datetime | None = None,
        repeat_of: str | None = None,
    ) -> Outcome:
        """Pause, resume or stop an execution (`taskCtrl`).

        `command`: 2 pause, 3 resume, 4 stop.
        """
        body = {"taskExecuteCode": task_execute_code, "command": command}
        return await self.command(
            "taskCtrl",
            given(body),
            key=key,
            timeout=timeout,
            not_after=not_after,
            repeat_of=repeat_of,
        )

    async def batch_cancel_tasks(
        self,
        task_execute_code_list: Sequence[str],
        *,
        key: str | None = None,
        timeout: float | None = None,
        not_after: datetime | None = None,
        repeat_of: str | None = None,
    ) -> Outcome:
        """Cancel executions (`batchCancelTask`)."""
        body = {"taskExecuteCodeList": task_execute_code_list}
        return await self.command(
            "batchCancelTask",
            given(body),
            key=key,
            timeout=timeout,
            not_after=not_after,
            repeat_of=repeat_of,
        )

    async def create_template(
        self,
        task_name: str,
        point_codes: Sequence[str | int],
        *,
        end_action: int | str | None = None,
        execute_type: int | None = None,
        priority: int | None = None,
        patrol_type: str | None = None,
        device_level: int | None = None,
        is_enable: int | None = None,
        fixed_start_time: date | str | None = None,
        cycle_month: Sequence[str | int] | None = None,
        cycle_week: Sequence[str | int] | None = None,
        cycle_execute_time: time | str | None = None,
        cycle_start_time: date | str | None = None,
        cycle_end_time: date | str | None = None,
        interval_number: int | None = None,
        interval_type: int | None = None,
        interval_execute_time: time | str | None = None,
        interval_start_time: date | str | None = None,
        interval_end_time: date | str | None = None,
        invalid_start_time: date | str | None = None,
        invalid_end_time: date | str | None = None,
        invalid_daily_start_time: time | str | None = None,
        invalid_daily_end_time: time | str | None = None,
        key: str | None = None,
        timeout: float | None = None,
        not_after: datetime | None = None,
        repeat_of: str | None = None,
    ) -> Outcome:
        """Create a task template (`onlySaveTaskModel`).

        `end_action`: 1 go and charge, 2 wait in place.
        `execute_type`: 1 immediate, 2 timed, 3 periodic, 4 interval.
        `interval_type`: 1 hours, 2 days, 3 minutes.
        """
        body = {
            "taskName": task_name,
            "pointCodes": point_codes,
            "endAction": end_action,
            "executeType": execute_type,
            "priority": priority,
            "patrolType": patrol_type,
            "deviceLevel": device_level,
            "isEnable": is_enable,
            "fixedStartTime": fixed_start_time,
            "cycleMonth": cycle_month,
            "cycleWeek": cycle_week,
            "cycleExecuteTime": cycle_execute_time,
            "cycleStartTime": cycle_start_time,
            "cycleEndTime": cycle_end_time,
            "intervalNumber": interval_number,
            "intervalType": interval_type,
            "intervalExecuteTime": interval_execute_time,
            "intervalStartTime": interval_start_time,
            "intervalEndTime": interval_end_time,
            "invalidStartTime": invalid_start_time,
            "invalidEndTime": invalid_end_time,
            "invalidDailyStartTime": invalid_daily_start_time,
            "invalidDailyEndTime": invalid_daily_end_time,
        }
        return await self.command(
            "onlySaveTaskModel",
            given(body),
            key=key,
            timeout=timeout,
            not_after=not_after,
            repeat_of=repeat_of,
        )

    async def switch_template(
        self,
        task_code: str,
        is_enable: int,
        *,
        key: str | None = None,
        timeout: float | None = None,
        not_after: datetime | None = None,
        repeat_of: str | None = None,
    ) -> Outcome:
        """Enable or disable a template (`switchTaskModelStatus`)."""
        body = {"taskCode": task_code, "isEnable": is_enable}
        return await self.command(
            "switchTaskModelStatus",
            given(body),
            key=key,
            timeout=timeout,
            not_after=not_after,
            repeat_of=repeat_of,
        )

    async def delete_templates(
        self,
        task_codes: Sequence[str],
        *,
        key: str | None = None,
        timeout: float | None = None,
        not_after: datetime | None = None,
        repeat_of: str | None = None,
    ) -> Outcome:
        """Delete templates (`removeTaskModelByCodes`)."""
        body = {"taskCodes": task_codes}
        return await self.command(
            "removeTaskModelByCodes",
            given(body),
            key=key,
            timeout=timeout,
            not_after=not_after,
            repeat_of=repeat_of,
        )

    async def control_charge(
        self,
        dog_code: str,
        command: int | str,
        *,
        key: str | None = None,
        timeout: float | None = None,
        not_after: datetime | None = None,
        repeat_of: str | None = None,
    ) -> Outcome:
        """Send a robot to charge, or cancel that (`chargeCtrl`).

        `command`: 1 return to the charger, 2 cancel the return.
        """
        body = {"dogCode": dog_code, "command": command}
        return await self.command(
            "chargeCtrl",
            given(body),
            key=key,
            timeout=timeout,
            not_after=not_after,
            repeat_of=repeat_of,
        )

    async def control_dog(
        self,
        dog_code: str,
        type: int,
        command: int,
        *,
        value: float | str | None = None,
        speed: int | None = None,
        key: str | None = None,
        timeout: float | None = None,
        not_after: datetime | None = None,
        repeat_of: str | None = None,
    ) -> Outcome:
        """Move a robot, or set its mode or posture (`controlDog`).

        `type`: 1 mode, 2 motion.
        `command`: Mode: 6. Motion: 0 cancel, 1/2 forward/back, 3/4 turn, 11/12 side step, 15 lie, 16 stand.
        `value`: The mode, or for motion an amplitude within ±0.6.
        `speed`: How many times to repeat; not a speed. The platform takes 1 without it.
        """
        body = {"dogCode": dog_code, "type": type, "command": command, "value": value, "speed": speed}
        return await self.command(
            "controlDog",
            given(body),
            key=key,
            timeout=timeout,
            not_after=not_after,
            repeat_of=repeat_of,
        )

    async def set_dog_position(
        self,
        dog_code: str,
        edge_code: str,
        x: float | str,
        y: float | str,
        *,
        z: float | str | None = None,
        key: str | None = None,
        timeout: float | None = None,
        not_after: datetime | None = None,
        repeat_of: str | None = None,
    ) -> Outcome:
        """Send a robot to a point (`setPosToDog`)."""
        body = {"dogCode": dog_code, "edgeCode": edge_code, "x": x, "y": y, "z": z}
        return await self.command(
            "setPosToDog",
            given(body),
            key=key,
            timeout=timeout,
            not_after=not_after,
            repeat_of=repeat_of,
        )

    async def control_camera(
        self,
        camera_code: str,
        ctrl_type: int,
        command: int,
        *,
        value: int | None = None,
        channel_num: int | None = None,
        key: str | None = None,
        timeout: float | None = None,
        not_after: datetime | None = None,
        repeat_of: str | None = None,
        stop_after: float | None = None,
    ) -> Outcome:
        """Start or stop a camera's pan, tilt, zoom or focus (`cameraCtrl`).

        `camera_code`: The `code` of a camera stream.
        `ctrl_type`: 3 pan/tilt unit, 4 visible-light lens, 5 infrared lens.
        `command`: Pan/tilt: 1 up, 2 down, 3 left, 4 right, 5-8 diagonals. Lens: 1/2 zoom in/out, 3/4 focus, 5
        autofocus.
        `value`: 1 start, 0 stop.
        """
        body = {
            "cameraCode": camera_code,
            "ctrlType": ctrl_type,
            "command": command,
            "value": value,
            "channelNum": channel_num,
        }
        return await self.command(
            "cameraCtrl",
            given(body),
            key=key,
            timeout=timeout,
            not_after=not_after,
            repeat_of=repeat_of,
            stop_after=stop_after,
        )

    async def reset_ptz(
        self,
        camera_code: str,
        *,
        key: str | None = None,
        timeout: float | None = None,
        not_after: datetime | None = None,
        repeat_of: str | None = None,
    ) -> Outcome:
        """Reset a camera's pan/tilt unit (`ptzReset`).

        `camera_code`: The `code` of a camera stream.
        """
        body = {"cameraCode": camera_code}
        return await self.command(
            "ptzReset",
            given(body),
            key=key,
            timeout=timeout,
            not_after=not_after,
            repeat_of=repeat_of,
        )


class SyncCommands(Blocking):
    issue_task = blocking(Commands.issue_task)
    control_task = blocking(Commands.control_task)
    batch_cancel_tasks = blocking(Commands.batch_cancel_tasks)
    create_template = blocking(Commands.create_template)
    switch_template = blocking(Commands.switch_template)
    delete_templates = blocking(Commands.delete_templates)
    control_charge = blocking(Commands.control_charge)
    control_dog = blocking(Commands.control_dog)
    set_dog_position = blocking(Commands.set_dog_position)
    control_camera = blocking(Commands.control_camera)
    reset_ptz = blocking(Commands.reset_ptz)
