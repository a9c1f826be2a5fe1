"""Measures castir beside its peers.

A `bench_*.py` file defines `comparisons()`, which yields `Comparison`s, and ends with
`harness.main(comparisons)`. `run.py` runs every such file and writes docs/performance.md.

Each side of a comparison is a `Side`: a module-level function that sets the work up and returns
the callable to time. Each side runs in a process of its own, so a peer's has never imported castir
(import it inside the function), and the two take turns, so both meet the same machine.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection, wait
from timeit import Timer
from typing import Any

ONE_THREAD = {"CASTIR_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}
SAMPLE_SECONDS = 0.02

Side = Callable[[], Callable[[], object]]


@dataclass(frozen=True)
class Comparison:
    """One row of the report. Use `functools.partial` to give a side its arguments."""

    name: str
    ours: Side
    peer_name: str
    peer: Side
    target: float | None = None  # The least peer time / castir time that is aimed for.
    per: int = 1  # How many units of work (ops, calls) one run of the callable does.
    rounds: int = 7
    environment: Mapping[str, str] = field(default_factory=lambda: ONE_THREAD)
    note: str = ""  # Why the target is missed, where it is.


@dataclass(frozen=True)
class Seconds:
    """What a callable returns if it times itself, to leave out its own set-up."""

    value: float


def fresh_process(code: str) -> Side:
    """Return a side that times a new interpreter running `code`."""
    return partial(partial, subprocess.run, [sys.executable, "-c", code], check=True)


def _serve(side: Side, pipe: Connection) -> None:
    work = side()
    self_timed = isinstance(work(), Seconds)
    timer, repeats = Timer(work), 1
    while pipe.recv():
        if self_timed:
            result: Any = work()
            pipe.send(result.value)
            continue
        while (elapsed := timer.timeit(repeats)) < SAMPLE_SECONDS:
            repeats *= 4
        pipe.send(elapsed / repeats)


def measure(comparison: Comparison) -> tuple[float, float]:
    """Return the best seconds per unit of work: castir's, then the peer's."""
    spawn = multiprocessing.get_context("spawn")
    saved = dict(os.environ)
    # These pin OpenBLAS to an older CPU, which would flatter castir.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    os.environ.update(comparison.environment)
    workers = []
    for side in (comparison.ours, comparison.peer):
        near, far = spawn.Pipe()
        process = spawn.Process(target=_serve, args=(side, far))
        process.start()
        far.close()
        workers.append((process, near))
    os.environ.clear()
    os.environ.update(saved)

    best = [float("inf")] * 2
    try:
        for _ in range(comparison.rounds):
            for index, (process, pipe) in enumerate(workers):
                pipe.send(True)
                if pipe not in wait([pipe, process.sentinel]):
                    raise RuntimeError(f"a side of {comparison.name!r} has died")
                best[index] = min(best[index], pipe.recv() / comparison.per)
                time.sleep(0.002)  # Lets the threads of a pool go idle.
    finally:
        for process, _ in workers:
            process.kill()
            process.join()
    return best[0], best[1]


def format_time(seconds: float) -> str:
    """Write a duration with three digits and a fitting unit."""
    units = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6))
    unit, size = next((pair for pair in units if seconds >= 0.9995 * pair[1]), ("ns", 1e-9))
    return f"{seconds / size:.3g} {unit}"


def main(comparisons: Callable[[], Iterable[Comparison]]) -> None:
    """Measure and print the comparisons of one file."""
    parser = argparse.ArgumentParser()
    parser.add_argument(
        "only", nargs="?", default="", help="measure the rows with this in the name"
    )
    parser.add_argument("--json", help="also write the rows to this file")
    arguments = parser.parse_args()
    rows = []
    for row in comparisons():
        if arguments.only not in row.name:
            continue
        ours, peer = measure(row)
        verdict = "" if row.target is None else f" (target {row.target:.3g}x)"
        if row.target is not None and peer / ours < row.target:
            verdict += " MISSED"
        print(
            f"{row.name}: {format_time(ours)}, {row.peer_name} {format_time(peer)}: "
            f"{peer / ours:.2f}x{verdict}",
            flush=True,
        )
        described = {key: getattr(row, key) for key in ("name", "peer_name", "target", "note")}
        rows.append({**described, "ours": ours, "peer": peer})
    if arguments.json:
        with open(arguments.json, "w") as file:
            json.dump(rows, file)
