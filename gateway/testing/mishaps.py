"""What a trial does to its command: each of the simulator's faults, as late as the promise allows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from gateway.simulator import Fault
from policies.timing import Timing


@dataclass(frozen=True, slots=True)
class Mishap:
    fault: Callable[[Timing], Fault]
    reads_fail: Literal["before", "after"] | None = None
    """Every query but `time` is refused before the command arrives, or from then on."""


def _late(timing: Timing) -> float:
    """After the gateway has stopped listening, and before the command is quiet."""
    return timing.reply_timeout + timing.settle / 2


def _long(timing: Timing) -> float:
    """After it would have been quiet, had the platform been answering."""
    return timing.reply_timeout + 2 * timing.settle


MISHAPS = {
    "drop_before": Mishap(lambda _: Fault("drop_before")),
    "drop_after": Mishap(lambda _: Fault("drop_after")),
    "502_before": Mishap(lambda _: Fault("502_before")),
    "502_after": Mishap(lambda _: Fault("502_after")),
    "garbled": Mishap(lambda _: Fault("garbled")),
    "cut_reply": Mishap(lambda _: Fault("cut_reply")),
    "slow_reply": Mishap(lambda timing: Fault("slow_reply", seconds=_late(timing))),
    "hang_before": Mishap(lambda timing: Fault("hang_before", seconds=_late(timing))),
    "hold": Mishap(lambda timing: Fault("hold", seconds=_late(timing))),
    "act_late": Mishap(lambda timing: Fault("act_late", seconds=_late(timing))),
    "lagging_reads": Mishap(lambda timing: Fault("lagging_reads", seconds=_late(timing))),
    "proxy_timeout": Mishap(lambda timing: Fault("proxy_timeout", seconds=_late(timing))),
    "refuse": Mishap(lambda _: Fault("refuse")),
    "fail_after": Mishap(lambda _: Fault("fail_after")),
    "freeze": Mishap(lambda timing: Fault("freeze", seconds=_long(timing), delay=timing.settle / 6)),
    "outage_before": Mishap(lambda timing: Fault("outage", seconds=_long(timing))),
    "outage_after": Mishap(lambda timing: Fault("outage", seconds=_long(timing), acts=True)),
    "dispatch_fails": Mishap(lambda _: Fault("dispatch_fails", reply="drop")),
    "drop_before+no_baseline": Mishap(lambda _: Fault("drop_before"), "before"),
    "drop_after+no_baseline": Mishap(lambda _: Fault("drop_after"), "before"),
    "drop_before+no_reads": Mishap(lambda _: Fault("drop_before"), "after"),
    "drop_after+no_reads": Mishap(lambda _: Fault("drop_after"), "after"),
}


def mishaps_of(action: str) -> list[str]:
    return [name for name in MISHAPS if name != "dispatch_fails" or action == "issue"]
