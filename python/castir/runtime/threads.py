"""The one pool of threads that runs compiled functions side by side."""

import os
import threading
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

_R = TypeVar("_R")


def thread_count() -> int:
    """Return how many threads to use: CASTIR_NUM_THREADS, or the CPUs that this process may use."""
    setting = os.environ.get("CASTIR_NUM_THREADS", "").strip()
    if not setting:
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise ValueError(f"CASTIR_NUM_THREADS must be a positive integer, not {setting!r}")
    return int(setting)


class _Batch(Generic[_R]):
    """Calls that any thread may take one at a time, so the caller never waits for a busy pool."""

    def __init__(self, function: Callable[..., _R], calls: Sequence[tuple[Any, ...]]) -> None:
        self.waiting = [(index, function, call) for index, call in enumerate(calls)][::-1]
        self.ended: SimpleQueue[tuple[int, Any, BaseException | None]] = SimpleQueue()

    def work(self) -> None:
        while True:
            try:
                index, function, call = self.waiting.pop()
            except IndexError:
                return
            try:
                self.ended.put((index, function(*call), None))
            except BaseException as error:
                self.ended.put((index, None, error))


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.batches: SimpleQueue[_Batch[Any]] = SimpleQueue()
        self.size = 0

    def offer(self, batch: _Batch[Any], helpers: int) -> None:
        while self.size < helpers:
            try:
                threading.Thread(target=self.serve, name="castir", daemon=True).start()
            except RuntimeError:  # No more threads are allowed: the caller does the work.
                break
            self.size += 1
        for _ in range(min(helpers, self.size)):
            self.batches.put(batch)

    def serve(self) -> None:
        while True:
            self.batches.get().work()


_pool = _Pool()
os.register_at_fork(after_in_child=_pool.reset)


def run_parallel(function: Callable[..., _R], calls: Sequence[tuple[Any, ...]]) -> list[_R]:
    """Call `function` with each tuple of arguments, on up to `thread_count()` threads.

    The error of the earliest call that fails is raised, once no call is running.

    >>> run_parallel(pow, [(2, 3), (3, 2)])
    [8, 9]
    """
    helpers = min(len(calls), thread_count()) - 1 if len(calls) > 1 else 0
    if not helpers:
        return [function(*call) for call in calls]
    batch = _Batch(function, calls)
    _pool.offer(batch, helpers)
    batch.work()
    ended = sorted(batch.ended.get() for _ in calls)
    for _, _, error in ended:
        if error is not None:
            raise error
    return [result for _, result, _ in ended]
