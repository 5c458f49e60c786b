"""Keep a ledger of this release's format in `ledgers/`. Run `python -m tests.store.make_ledger` before a release."""

import asyncio
import gzip
import io
import math
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import insert

from gateway.commands.ports import UnrecordedStop
from gateway.logs import configure_logs
from gateway.simulator import Options, Simulator
from gateway.store.backup import back_up
from gateway.store.ledger import SqlStore
from gateway.store.schema import revision
from gateway.store.spent_keys import digest_of
from gateway.store.tables import spent_keys
from gateway.store.tokens import revoke_tokens
from policies.tries import Identity, Try
from tests.events.sealed import new_key, public
from tests.events.support import ALARM, RESULT, STATUS, closed_port, message
from tests.site import FORWARD, HALT, ISSUE, QUICK, Site, eventually
from tests.store.rows import entry

LEDGERS = Path(__file__).with_name("ledgers")


async def fill(site):
    """An entry in every state, and a row in every table."""
    run = (await site.call(*ISSUE, key="succeeded")).data
    await site.call(*ISSUE, key="succeeded", headers={"X-Request-Id": "retry"})
    await site.gateway.retention.sweep(time.time())
    await site.gateway.writer.write([(insert(spent_keys), {"digest": digest_of("service", "spent")})])
    await site.call("issue", {"taskCode": "TM-NONE"}, key="rejected")
    await site.call(
        "removeTaskModelByCodes", {"taskCodes": ["TM-SIMILAR", "TM-NONE", "TM-JOINT"]}, key="partial"
    )
    await site.reaches(
        await site.lose("drop_after", "issue", {"taskCode": "TM-002"}, key="applied"), "applied"
    )
    await site.reaches(await site.lose("drop_before", "issue", {"taskCode": "TM-003"}), "not_applied")
    await eventually(lambda: site.entries(state="partial"))
    await site.lose("drop_before", *FORWARD)
    await site.call(*HALT)
    unlisted = ("controlDog", {"dogCode": "DOG-002", "type": 2, "command": 99})
    await site.reaches(await site.lose("drop_before", *unlisted, key="复核"), "needs_review")
    await site.call(*unlisted, caller="other")

    site.fault("outage")
    await eventually(lambda: is_unreachable(site))
    await site.call("issue", {"taskCode": "TM-PERIODIC"}, key="not_sent")
    site.sim.end_outage()
    site.fault("hang_before", "issue")
    await site.call("issue", {"taskCode": "TM-PERIODIC"}, key="not_sent", wait=0.2)
    site.fault("hold", "issue")
    await site.call(*ISSUE, key="sending", headers={"Prefer": "respond-async"})

    lockout = await site.post("/v1/lockouts", {"robot": "DOG-003", "reason": "检修"})
    await site.request("DELETE", lockout.headers["Location"])
    await site.post("/v1/drives", {"robot": "DOG-003"})
    await site.post("/v1/lockouts", {"robot": "DOG-003", "reason": "Work in bay 3"})

    result = {"taskExecuteCode": run, "devicePointCode": "P-001-1"}
    status = {"taskExecuteCode": run, "taskCode": "TM-001", "executeStatus": 2}
    await site.gateway.intake.receive(
        [message(RESULT, result), message(STATUS, status), message(ALARM, b"{")]
    )
    await revoke_tokens(site.gateway.database, "reader")
    with closed_port() as port:  # No such event follows, and its key is not kept, so it is never called.
        hook = {"url": f"http://127.0.0.1:{port}/", "types": ["robot.alarm"]}
        await site.post("/v1/webhooks", hook)
        await site.post("/v1/webhooks", hook | {"publicKey": public(new_key())})


async def post_as_a_standby(site):
    """A key that was turned away, and a stop that is not adopted yet because its sender may still hear the reply."""
    store, now = SqlStore(site.gateway.database, site.gateway.writer), time.time()
    await store.post_tries([Try(Identity("other", "key:turned away"), now, now)])
    stop = entry(("controlDog", HALT[1] | {"dogCode": "DOG-003"}), at=now)
    await store.post_stop(UnrecordedStop(stop, (), []))


async def is_unreachable(site):
    return (await site.call("time")).status == 502


async def make(folder):
    async with Simulator(Options(patrol_seconds=math.inf)) as sim:
        site = Site(sim, f"sqlite:///{folder}/ledger.db", {"commands": QUICK | {"reply_timeout": 2}})
        try:
            await site.start()
            await fill(site)
            await post_as_a_standby(site)
            await back_up(site.gateway.database, folder / "backup.db")
            return await revision(site.gateway.database)
        finally:
            await site.close()


if __name__ == "__main__":
    configure_logs("error", io.BytesIO())
    with TemporaryDirectory() as folder:
        file = LEDGERS / f"{asyncio.run(make(Path(folder)))}.sqlite.gz"
        file.write_bytes(gzip.compress(Path(folder, "backup.db").read_bytes(), mtime=0))
    print(file)
