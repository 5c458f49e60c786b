"""An event loop with a virtual clock and no I/O, on which one process can be suspended while others run.

A callback belongs to the process in whose context it runs, so a process owns every task and timer that its
code makes. The loop of the other tests cannot serve: it has real sockets, so it does not replay exactly.
"""

import asyncio
import contextvars
import functools
import heapq
import itertools

EPOCH = 1_772_400_000.0
"""The world's time at the start of the loop."""
_CALLBACK = 10e-6
"""Seconds that a callback takes, so that no two things happen at once and no busy loop stops the clock."""
_process = contextvars.ContextVar("process", default=None)


def now():
    """The world's true time, in epoch seconds."""
    return EPOCH + asyncio.get_running_loop().seconds


def outside(seconds, callback, *args):
    """Call this after `seconds` as part of the world, so that it happens whatever befalls the caller."""
    loop = asyncio.get_running_loop()
    return loop.call_at(loop.time() + seconds, callback, *args, context=contextvars.Context())


def resolve(future, result=None):
    if not future.done():
        future.set_result(result)


class Process:
    """A group of tasks and timers that are suspended together.

    One that is never resumed has crashed: none of its code runs again, not even a `finally` block.
    """

    def __init__(self):
        self.is_running = True
        self.held = []
        self.interruption = None
        self.countdown = 0
        self._context = contextvars.Context()
        self._context.run(_process.set, self)
        asyncio.get_running_loop().processes.append(self)

    def spawn(self, work):
        return asyncio.get_running_loop().create_task(work, context=self._context.copy())

    def after_callbacks(self, count, interruption):
        """Call `interruption` once this process has taken `count` more steps, each from one await to the next."""
        self.countdown, self.interruption = count, interruption

    def suspend(self):
        self.is_running = False

    def resume(self):
        asyncio.get_running_loop().resume(self)


class _Handle(list):
    """A callback, its arguments and its context: as much of an `asyncio.Handle` as is used, and all of it in C."""

    __slots__ = ()
    cancel = list.clear


class SimulationLoop(asyncio.BaseEventLoop):
    get_debug = staticmethod(bool)  # False. Every future asks.
    _asyncgen_firstiter_hook = None  # It only lists them for `shutdown_asyncgens`, which is not called.

    def __init__(self):
        super().__init__()
        self.seconds = 0.0
        """What `time` gives."""
        self._timers, self._order = [], itertools.count()
        self.create_future = functools.partial(asyncio.Future, loop=self)
        self.processes = []
        self._tasks, self._sweep_at = [], 0
        """Those with an error to report, and those not done: collecting one would run its `finally` blocks."""

    def time(self):
        return self.seconds

    def create_task(self, coro, *, name=None, context=None):
        if len(self._tasks) > self._sweep_at:
            self._tasks = [task for task in self._tasks if not task.done() or task._log_traceback]
            self._sweep_at = 2 * len(self._tasks)
        self._tasks.append(task := asyncio.Task(coro, loop=self, name=name, context=context))
        return task

    def call_later(self, delay, callback, *args, context=None):
        return self.call_at(self.seconds + delay, callback, *args, context=context)

    def call_at(self, when, callback, *args, context=None):
        """Timers that are due together run in the order in which they were set."""
        timer = _Handle((callback, args, contextvars.copy_context() if context is None else context))
        heapq.heappush(self._timers, (when, next(self._order), timer))
        return timer

    def call_soon(self, callback, *args, context=None):
        handle = _Handle((callback, args, contextvars.copy_context() if context is None else context))
        self._ready.append(handle)
        return handle

    def _run_once(self):
        """Every turn until the loop stops: move the clock to the next timer if nothing is ready, then run what is."""
        ready, timers = self._ready, self._timers
        while not self._stopping:
            while timers and (not ready or timers[0][0] <= self.seconds):
                when, _, timer = heapq.heappop(timers)
                if timer:
                    if when > self.seconds:
                        self.seconds = when
                    ready.append(timer)
            if not (left := len(ready)):
                raise RuntimeError("every task waits, and no timer is left to wake one")
            while left:
                left -= 1
                if not (handle := ready.popleft()):
                    continue
                context = handle[2]
                process = context.get(_process)
                if process and not process.is_running:
                    process.held.append(handle)
                    continue
                self.seconds += _CALLBACK
                try:
                    context.run(handle[0], *handle[1])
                except (Exception, asyncio.CancelledError) as error:
                    self.call_exception_handler({"message": "a callback failed", "exception": error})
                if process and process.countdown:
                    process.countdown -= 1
                    if not process.countdown:
                        contextvars.Context().run(process.interruption)

    def _write_to_self(self):
        """There is no selector to wake."""

    def unretrieved_errors(self):
        """The tasks' exceptions that nobody asked for, unless a crash came before the callback that would have."""
        held = (handle for process in self.processes for handle in process.held if handle)
        owed = {id(arg) for _, args, _ in held for arg in args}
        return [task.exception() for task in self._tasks if task._log_traceback and id(task) not in owed]

    def end_tasks(self):
        """Cancel every task, those of crashed processes too. Only for when the history has been taken."""
        for process in self.processes:
            process.countdown = 0
            self.resume(process)
        while tasks := [task for task in self._tasks if not task.done()]:
            for task in tasks:
                task.cancel()
            self.run_until_complete(asyncio.sleep(0.001))
        for task in self._tasks:
            _ = task.cancelled() or task.exception()

    def resume(self, process):
        self._ready.extend(process.held)
        process.is_running, process.held = True, []
