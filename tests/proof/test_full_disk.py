"""A disk that fills up under a running gateway: a small tmpfs, or a file-size limit where none can be mounted."""

import asyncio
import contextlib
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.databases import sqlite_only
from tests.processes import CLI, Deployment
from tests.proof.conftest import BRIEF, assert_whole
from tests.site import HALT, eventually

pytestmark = sqlite_only
_ROOM = 60_000
"""Bytes left when the disk is filled: enough for a commit or two, so that one fails halfway."""


class Tmpfs:
    """Mounted over `folder`, in a namespace that only the gateway enters."""

    def __init__(self, folder, exits):
        script = 'mount -t tmpfs -o size=8m ledger "$0" && echo mounted && exec cat'
        command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, folder]
        holder = exits.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        if not holder.stdout.readline():
            pytest.skip("no tmpfs can be mounted here")
        self._folder, self._inside = folder, Path(f"/proc/{holder.pid}/root{folder}")
        self.cli = (
            "nsenter",
            f"--target={holder.pid}",
            "--user",
            "--mount",
            "--preserve-credentials",
            "--wd=.",
            *CLI,
        )
        shutil.copytree(folder, self._inside, dirs_exist_ok=True)

    def fill(self, _):
        with (self._inside / "filler").open("wb", buffering=0) as filler:
            filler.truncate(filler.write(bytes(shutil.disk_usage(self._inside).total)) - _ROOM)

    def free(self, _):
        (self._inside / "filler").unlink()

    def copy_out(self):
        for file in self._folder.iterdir():
            file.unlink()
        shutil.copytree(self._inside, self._folder, dirs_exist_ok=True)


class SizeLimit:
    cli = CLI

    def __init__(self, folder, _):
        self._log = folder / "ledger.db-wal"

    def fill(self, gateway):
        self._limit(gateway, self._log.stat().st_size + _ROOM)

    def free(self, gateway):
        self._limit(gateway, resource.RLIM_INFINITY)

    def copy_out(self):
        pass

    def _limit(self, gateway, size):
        resource.prlimit(gateway.child.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def issue(number):
    return "issue", {"taskCode": f"TM-{number:03}"}


@pytest.mark.parametrize("kind", [Tmpfs, SizeLimit])
async def test_on_a_full_disk_only_stops_are_sent_unrecorded_and_service_resumes(tmp_path, kind):
    if kind is Tmpfs and not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("needs util-linux")
    url, numbers = f"sqlite:///{tmp_path}/disk/ledger.db", range(1, 21)
    async with contextlib.AsyncExitStack() as exits:
        deployment = Deployment(tmp_path, url, sim={"robots": 20}, forked=True, commands=BRIEF)
        site = await exits.enter_async_context(deployment)
        disk, gateway = kind(tmp_path / "disk", exits), site.gateway()
        await gateway.start(disk.cli)
        await site.sim.fault("hold", "issue", hold="after")
        in_flight = asyncio.create_task(gateway.call(*issue(1), key="k1"))
        await site.sim.arrived("issue")

        disk.fill(gateway)
        replies = [await gateway.call(*issue(number), key=f"k{number}") for number in numbers[1:]]
        await site.sim.release()
        await in_flight
        assert replies[-1].code == "LEDGER_UNAVAILABLE"
        assert (await gateway.call(*HALT, headers={"X-Request-Id": "halt"})).json["success"]
        assert (await gateway.call("dogPage")).json["success"]
        sent_meanwhile = await site.sim.arrivals("issue")
        assert len(sent_meanwhile) < len(numbers)

        disk.free(gateway)
        for number in numbers:
            reply = await gateway.until_definite(*issue(number), key=f"k{number}")
            assert [run["taskExecuteCode"] for run in await site.sim.patrols(f"TM-{number:03}")] == [
                reply.data
            ]
        await eventually(lambda: gateway.entries(requestId="halt", state="succeeded"))

        await gateway.kill()
        disk.copy_out()
        await assert_whole(url, await site.sim.arrivals("issue"))
