"""What the optimiser needs to know about the processor."""

import functools
from typing import NamedTuple

from castir._native.engine import describe_host


class Processor(NamedTuple):
    """A family of processors, and the shape of matrix product that suits it."""

    vector_bytes: int
    has_fma: bool
    has_masks: bool  # Whether one instruction loads or stores some of a vector's lanes.
    # The tile of the result that stays in registers: rows, and vectors in each (a power of two).
    tile_rows: int
    tile_vectors: int
    cache_bytes: int  # How much of the second-level cache a packed block may take.


# By the feature that marks each. The first that the host has is taken.
PROCESSORS = {
    "avx512f": Processor(64, True, True, 12, 2, 512 << 10),
    "fma": Processor(32, True, True, 6, 2, 192 << 10),
    "neon": Processor(16, True, False, 6, 4, 384 << 10),
    "baseline": Processor(16, False, False, 4, 2, 128 << 10),
}


@functools.cache
def processor(name: str = "") -> Processor:
    """Return the row of `PROCESSORS` called `name`, or by default that of this machine."""
    if name:
        return PROCESSORS[name]
    description = describe_host()
    if description.startswith(("aarch64", "arm64")):
        return PROCESSORS["neon"]
    features = description.split()[-1].split(",")
    return PROCESSORS[next((key for key in PROCESSORS if f"+{key}" in features), "baseline")]
