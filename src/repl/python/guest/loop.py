"""An asyncio event loop that the host drives, one job at a time, so that time and output have an owner."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from contextvars import Context, ContextVar, copy_context
from typing import Any, NoReturn

from .channel import Remote, request
from .errors import trace_of
from .state import Job, current
from .stopping import Stop, watch_lines

SLICE_SECONDS = 0.01
MAX_UNHANDLED = 100
#: Enough for tasks that are nested this deep to pass a cancellation up.
WIND_DOWN_ROUNDS = 1000

JOB: ContextVar[Job] = ContextVar("job")


def _owner(context: Context | None) -> Job:
    """Code that outlived its job, as by waiting for an event, joins the job that wakes it."""
    job = context.get(JOB) if context is not None else None
    if job is None or (job.ended and not job.stopped):
        job = current.job
    if not job.ended:
        current.realm.jobs[job.number] = job
    return job


class Timer(asyncio.TimerHandle):
    __slots__ = ("job",)


class Loop(asyncio.AbstractEventLoop):
    def call_soon(self, callback: Callable[..., object], *args: object, context: Context | None = None) -> Any:
        handle = asyncio.Handle(callback, args, self, context)
        job = _owner(context)
        if not job.ended:
            job.ready.append(handle)
            if not job.scheduled:
                job.scheduled = True
                request("schedule", [job.number])
        return handle

    call_soon_threadsafe = call_soon

    def call_later(
        self, delay: float, callback: Callable[..., object], *args: object, context: Context | None = None
    ) -> Timer:
        timer = Timer(self.time() + delay, callback, args, self, context)
        timer.job = _owner(None)
        timer.job.timers[id(timer)] = timer
        request("setTimer", [id(timer), min(max(delay * 1000, 0), 2**31)])
        return timer

    def call_at(
        self, when: float, callback: Callable[..., object], *args: object, context: Context | None = None
    ) -> Timer:
        return self.call_later(when - self.time(), callback, *args, context=context)

    def _timer_handle_cancelled(self, timer: Timer) -> None:
        if timer.job.timers.pop(id(timer), None):
            request("clearTimer", [timer.job.number, id(timer)])

    def create_future(self) -> asyncio.Future[Any]:
        return asyncio.Future(loop=self)

    def create_task(self, coroutine: Coroutine[Any, Any, Any], **options: Any) -> asyncio.Task[Any]:
        context = options.pop("context", None)
        context = copy_context() if context is None else context
        context.run(JOB.set, current.job)
        task = asyncio.Task(coroutine, loop=self, context=context, name=options.get("name"))
        tasks = current.job.tasks
        tasks[task] = None
        task.add_done_callback(lambda _: task._log_traceback or tasks.pop(task, None), context=context)
        return task

    def run_in_executor(self, _executor: object, function: Callable[..., object], *args: object) -> Any:
        async def run() -> object:
            return function(*args)

        return self.create_task(run())

    def run_until_complete(self, _future: object) -> NoReturn:
        raise RuntimeError("An event loop is already running. Use `await`, which works at top level too.")

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        error = context.get("exception")
        # A future may be collected during another invoke's turn, which must not report its error.
        if error is not None and ("handle" in context or trace_of(error)):
            current.job.unhandled.append(error)

    def time(self) -> float:
        return time.monotonic()

    def is_running(self) -> bool:
        return True

    def is_closed(self) -> bool:
        return False

    def get_debug(self) -> bool:
        return False


loop = Loop()


def wait_for_host(promise: Remote) -> asyncio.Future[Any]:
    future = loop.create_future()
    _owner(None).waits[id(future)] = future
    request("await", [["ref", promise._link_.id], id(future)])
    return future


def deliver(job: Job, kind: str, number: int, value: Any = None) -> None:
    """Handles an event from the host: a timer is due, or a promise has settled."""
    if kind == "timer":
        if timer := job.timers.pop(number, None):
            job.ready.append(timer)
    elif not (future := job.waits.pop(number)).done():
        (future.set_result if kind == "value" else future.set_exception)(value)


def _run_next(job: Job) -> None:
    handle = job.ready.popleft()
    if not handle.cancelled():
        # A task passes these two on to the loop as well as to whoever awaits it.
        with suppress(SystemExit, KeyboardInterrupt):
            handle._run()


def run_slice(job: Job) -> None:
    until = time.monotonic() + SLICE_SECONDS
    while job.ready and not job.outcome and not job.stopped:
        _run_next(job)
        if time.monotonic() > until:
            break
    job.scheduled = bool(job.ready)


def end(job: Job, *, cut_short: bool) -> list[BaseException]:
    """Returns the errors that nothing handled. If the job was cut short, no line that it left suspended runs."""
    failed = [task.exception() for task in job.tasks if task.done() and task._log_traceback]
    unhandled = [error for error in [*job.unhandled, *failed] if not isinstance(error, Stop)]
    job.stopped = cut_short or bool(job.timers)
    if job.stopped and not all(task.done() for task in job.tasks):
        _wind_down(job)
    job.ended = True
    for held in (job.ready, job.timers, job.waits, job.tasks, job.unhandled):
        held.clear()
    return unhandled[:MAX_UNHANDLED]


def _wind_down(job: Job) -> None:
    """Cancelling, as opposed to dropping, frees the semaphores and locks that later turns may need."""
    watch_lines(on=True)
    job.scheduled = True
    for task in list(job.tasks):
        task.cancel()
    for _ in range(WIND_DOWN_ROUNDS):
        for _ in range(len(job.ready)):
            _run_next(job)
    for task in job.tasks:
        with suppress(BaseException):
            task.get_coro().close()
    watch_lines(on=False)
