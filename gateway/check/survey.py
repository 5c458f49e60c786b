"""Runs every check, through the same port and the same reads that confirmers use."""

import asyncio
from collections.abc import Awaitable, Mapping
from contextlib import AsyncExitStack

from confirmers import NoEvidence, Site, reads
from gateway.check import devices, platform
from gateway.check.broker import broker
from gateway.check.coverage import coverage
from gateway.check.report import Report, Result, Status
from gateway.clock import Clock
from gateway.commands.ports import Lane
from gateway.platform.cameras import Cameras
from gateway.platform.client import Platform
from gateway.platform.site import PlatformSite, Reads
from gateway.plugins import Plugin
from gateway.settings import Settings
from gateway.telemetry import Metrics, Tracing


async def survey(settings: Settings, confirmers: Mapping[str, Plugin]) -> Report:
    async with AsyncExitStack() as stack:
        cameras = Cameras(settings.cameras)
        stack.push_async_callback(cameras.close)
        client = Platform(settings.platform, settings.limits, Clock(), Tracing(), Metrics())
        stack.push_async_callback(client.close)
        capped = Reads(client, settings.limits)
        stack.push_async_callback(capped.close)

        report = Report(checks=[await platform.credentials(client)])
        if report.ok:
            report.checks += await _site(
                PlatformSite(capped, cameras, Lane.AWAITED, settings.confirm), settings
            )
            auto_clear = settings.commands.auto_clear
            report.commands = coverage(report.checks, settings.confirm, confirmers, auto_clear=auto_clear)
    if settings.rocketmq:
        report.checks.append(await broker(settings.rocketmq))
    return report


async def _site(site: Site, settings: Settings) -> list[Result]:
    results = [  # One at a time, since they are timed.
        await _tried("clock", platform.clock(site)),
        await _tried("latency", platform.latency(site)),
        await _tried("task scan", platform.task_scan(site, settings.commands)),
        await _tried("template scan", platform.template_scan(site, settings.commands)),
        await _tried("page order", platform.page_order(site)),
    ]
    try:
        robots, streams = await reads.robots(site), await reads.cameras(site)
    except NoEvidence as error:
        return [*results, _failure("inventory", error)]
    flaw = robots.flaw or streams.flaw
    results.append(
        Result(
            check="inventory",
            status=Status.WARN if flaw else Status.OK,
            found=f"{len(robots.seen)} robots, {len(streams.seen)} cameras.",
            fix=flaw and f"Some may be missing below ({flaw}). Run the check again.",
        )
    )
    probes = []
    for robot in sorted(robots.seen):
        probes.append(_tried(f"state {robot}", devices.robot_state(site, robot)))
        probes.append(_tried(f"position {robot}", devices.robot_position(site, robot)))
    for code in sorted({*streams.seen, *settings.cameras, *settings.confirm.ptz}):
        probes.append(devices.camera(site, code, listed=code in streams.seen or bool(streams.flaw)))
    return [*results, *await asyncio.gather(*probes)]


async def _tried(check: str, probe: Awaitable[Result]) -> Result:
    try:
        return await probe
    except NoEvidence as error:
        return _failure(check, error)


def _failure(check: str, error: NoEvidence) -> Result:
    fix = "Check that it is online and that these credentials may read it, then run the check again."
    return Result(check=check, status=Status.FAIL, found=str(error), fix=fix)
