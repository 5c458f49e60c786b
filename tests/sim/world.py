"""All that outlives a gateway process: the platform, the database, the lock and the machines."""

import functools
import random
from importlib.metadata import entry_points

from gateway.plugins import GROUP
from gateway.settings import Settings
from tests.sim.database import MemoryDatabase
from tests.sim.instance import Instance, Machine
from tests.sim.lease import Lock
from tests.sim.loop import now
from tests.sim.platform import TOKEN, Platform

_entry_points = functools.cache(lambda: [*entry_points(group=GROUP)])


class World:
    def __init__(self, plan):
        self.plan = plan
        self.settings = Settings(
            platform={"url": "http://platform.invalid/web", "access_token": TOKEN},
            limits={"rate": plan.rate_limit},
            confirm=plan.confirm,
        )
        self.entry_points = _entry_points()
        self.rights = {}
        """By caller, the role and limits of a token that a script has limited."""
        self.spans = []
        self.true_times = {}
        """For each reading of a gateway's clock, the true time."""
        self.authors = {}
        """For each entry id, the process that made it."""
        self.committed_at = {}
        """When each entry became durable."""

        self.platform = Platform(plan.options, self._delays("platform", plan.platform_delay), self.spans)
        self.database = MemoryDatabase(self._delays("database", plan.database_delay))
        self.database.on_commit = self._note_commit
        self.lock = Lock()
        self.machines = [Machine(name) for name in "ab"[: plan.machines]]
        for machine in self.machines:
            machine.disk = self.machines[0].disk if plan.one_disk else machine.disk
            Instance(self, machine)

    def dice(self, name):
        """A source of chance for one part, so that a change in one leaves the others' draws alone."""
        return random.Random(f"{self.plan.seed} {name}")

    def _delays(self, name, longest):
        return functools.partial(self.dice(name).uniform, longest / 10, longest)

    def _note_commit(self, records):
        for record in records:
            if getattr(record, "old", True) is None:
                self.committed_at[record.new.id] = now()

    @property
    def active(self):
        """The instance that holds the lock, or else the first."""
        instances = [machine.instance for machine in self.machines]
        return next((each for each in instances if each.instance.is_held()), instances[0])
