"""What a seed makes of the site, its people and its faults.

Each seed turns some things off and others up, since a mix of everything hides what needs much of one thing
(swarm testing). The gateway's `Timing` is always the default.
"""

import functools
import hashlib
import random
from dataclasses import dataclass

from tests.proof.callers import Habits
from tests.proof.site import SWITCHES, confirm_settings

DISRUPTIONS = (
    *("kill", "terminate", "freeze", "restore", "clock_step"),
    *("outage", "failing_reads", "slow_connections", "slow_platform", "credential"),
    *("ledger_outage", "slow_commits", "misreported_commit", "restart_without_ledger"),
)
_MORE_SWITCHES = {
    "patrol_seconds": [2, 60, 60, 600],
    "charge_seconds": [0.5, 20],
    "walk_speed": [30, 100, 300],
    "clock_offset_seconds": [0, 0, -40, 9000],
    "bad_credential": ["http_401", "envelope"],
    "name_search": ["substring", "substring", "comma_list", "no_spaces", "misses", "ignored"],
    "hidden_runs": [False] * 49 + [True],
}


@dataclass(frozen=True)
class Plan:
    seed: int
    commands: int
    stories_at_once: int
    habits: Habits
    options: dict
    """The simulator's."""
    confirm: dict
    rate_limit: float
    machines: int
    """One is a site on SQLite, and two a site on PostgreSQL."""
    one_disk: bool
    """Whether its instances share a machine, and so a clock and a journal of stops."""
    flaws: bool
    """Whether some stops come with fields or headers that are not valid."""
    strays: float
    """The share of calls that go to any instance, ready or not."""
    platform_delay: float
    database_delay: float
    """The longest usual seconds of one way."""
    disruptions: list
    commands_per_disruption: int
    meddles: bool
    """Whether the operator presses "look now" and "repeat", and gives verdicts too early."""
    operator_pause: float
    """Seconds between two visits to the queue. The longest outlasts a watch."""
    variety: float
    """The share of the kinds of story, and of platform fault, that this seed has."""

    def among(self, choices, name_of):
        """Those of `choices` that this seed has, which is at least one."""
        ranks = [_rank(self.seed, name_of(choice)) for choice in choices]
        most = max(self.variety, min(ranks))
        return [choice for choice, rank in zip(choices, ranks, strict=True) if rank <= most]

    @classmethod
    def of(cls, seed):
        dice = random.Random(f"{seed} plan")
        pick = dice.choice
        operator_pause = pick([15] * 6 + [100, 700])
        habits = Habits(
            platform_faults=pick([0.02, 0.08, 0.08, 0.25]),
            network_faults=pick([0, 0.04, 0.15]),
            patience=pick([5, 12, 30]),
            longest_pause=max(pick([5, 20]), operator_pause / 7),
            pace=pick([0.1, 1, 1, 10, 60]),
            yards=pick([1, 2, 4, 8]),
        )
        switches = {name: pick(values) for name, values in (SWITCHES | _MORE_SWITCHES).items()}
        names_its_keys = dice.random() < 0.85
        return cls(
            seed=seed,
            commands=dice.randint(60, 180),
            stories_at_once=dice.randint(2, 3 + habits.yards),
            habits=habits,
            options=switches | {"robots": 2 * habits.yards, "extra_state_keys": names_its_keys},
            confirm=confirm_settings(habits.yards) if names_its_keys else {},
            rate_limit=pick([1000] * 7 + [3]),
            machines=pick([1, 2]),
            one_disk=dice.random() < 0.3,
            flaws=dice.random() < 0.5,
            strays=pick([0, 0, 0.05, 0.2]),
            platform_delay=pick([0.002, 0.02, 0.1]),
            database_delay=pick([0.0005, 0.002, 0.02]),
            disruptions=dice.sample(DISRUPTIONS, pick([0, 1, 2, 4, len(DISRUPTIONS)])),
            commands_per_disruption=pick([8, 20, 50]),
            meddles=dice.random() < 0.6,
            variety=pick([1, 0.5, 0.2]),
            operator_pause=operator_pause,
        )


@functools.lru_cache(maxsize=256)
def _rank(seed, name):
    return int.from_bytes(hashlib.sha256(f"{seed} {name}".encode()).digest()[:4]) / 2**32
