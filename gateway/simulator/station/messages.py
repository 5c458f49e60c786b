"""The four message types that the platform publishes on its RocketMQ topic."""

import json
import logging
import uuid
from collections.abc import Callable
from dataclasses import dataclass

from ..options import CENTIMETRES, Options
from .executions import Execution
from .results import result_record
from .site import RING, Record, Yard
from .timeline import Timeline, format_stamp

ALARM_CODE, ALARM_CONTENT = "90003", "机器狗偏离路网"
_RESULT_FIELDS = (
    *("dogCode", "devicePointCode", "devicePointName", "patrolValue", "patrolUnit", "patrolTime"),
    *("recognitionType", "confidence", "alarmLevel"),
)


@dataclass(frozen=True, slots=True)
class Message:
    """A message as a consumer gets it. `id` is its `UNIQ_KEY`; `born_ms` is epoch time by the platform."""

    id: str
    tag: str
    body: bytes
    born_ms: int


class Messages:
    """Publishes messages and keeps the alarms. It builds a message only if someone is subscribed."""

    def __init__(self, options: Options, timeline: Timeline) -> None:
        self.subscribers: list[Callable[[Message], object]] = []
        self.alarms: list[Record] = []
        self._options, self._timeline = options, timeline
        self._sent = 0

    def status(self, run: Execution) -> None:
        if self.subscribers:
            self._publish("uploadHttpRemoteTaskStatus", _status_fields(run))

    def result(self, run: Execution, yard: Yard) -> None:
        """The stage that the run has just completed: a capture or its analysis."""
        if self.subscribers:
            record = result_record(run, run.captured - 1)
            body = _status_fields(run) | {name: record[name] for name in _RESULT_FIELDS if name in record}
            files = [
                {"fileType": file["fileType"], "filePath": file["filePath"]} for file in record["fileList"]
            ]
            body |= {"dogCode": yard.robot_code, "dogName": yard.name, "valid": "1", "fileList": files}
            self._publish("uploadHttpRemoteResult", body)

    def route(self, run: Execution, yard: Yard) -> None:
        if self.subscribers:
            unit = CENTIMETRES[self._options.position_unit]
            body = {
                "dogCode": yard.robot_code,
                "dogName": yard.name,
                "taskExecuteCode": run.code,
                "deviceCodes": [point["pointCode"] for point in run.template.points],
                "taskPath": [f"{x / unit:g},{y / unit:g},0,0" for x, y in RING],
            }
            self._publish("uploadHttpRemoteRoute", body)

    def alarm(self, yard: Yard, code: str = ALARM_CODE, content: str = ALARM_CONTENT) -> None:
        record = {
            "dogCode": yard.robot_code,
            "dogName": yard.name,
            "alarmCode": code,
            "alarmContent": content,
            "alarmTime": format_stamp(self._timeline.stamp),
        }
        self.alarms.append(record)
        if self.subscribers:
            self._publish("uploadHttpRemoteAlarm", record)

    def _publish(self, tag: str, body: Record) -> None:
        self._sent += 1
        text = json.dumps(body, ensure_ascii=False)
        if {"none": False, "some": self._sent % 3 == 0, "all": True}[self._options.double_encoded]:
            text = json.dumps(text, ensure_ascii=False)
        born_ms = int((self._timeline.now + self._options.clock_offset_seconds) * 1000)
        message = Message(uuid.uuid4().hex.upper(), tag, text.encode(errors="replace"), born_ms)
        for subscriber in list(self.subscribers):
            try:
                subscriber(message)
            except Exception:  # a consumer cannot stop the platform half way through a change
                logging.getLogger(__name__).exception("A subscriber failed on a %s message", tag)


def _status_fields(run: Execution) -> Record:
    total = len(run.template.points)
    return {
        "taskExecuteCode": run.code,
        "taskCode": run.template.code,
        "taskName": run.template.name,
        "status": run.status,
        "planStartTime": format_stamp(run.planned),
        "startTime": "" if run.started is None else format_stamp(run.started),
        "taskProgress": f"{100 * run.captured / total:.2f}",
        "remainTime": f"{0 if run.ended else total - run.captured}m",
        "description": run.status.name.lower(),
    }
