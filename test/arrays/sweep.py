"""Compares ct.astype with ml_dtypes on all 2**32 float32 inputs, for every small float format."""

import argparse
import sys

import numpy as np

import castir as ct
from castir.dtypes import SCALARS

CHUNK = 1 << 22
FORMATS = [d.name for d in SCALARS if d.is_floating_point and d.bits < 32]


def first_difference(d, chunks):
    """Return the first input whose result differs in more than a NaN's payload, or None."""
    unsigned, offsets = f"u{d.itemsize}", np.arange(CHUNK, dtype=np.uint32)
    for chunk in chunks:
        x = (offsets + np.uint32(chunk * CHUNK)).view(np.float32)
        got, expected = ct.astype(x, d), x.astype(d.numpy)
        differs = got.view(unsigned) != expected.view(unsigned)
        wrong = x[differs][~(np.isnan(got[differs]) & np.isnan(expected[differs]))]
        if wrong.size:
            return wrong[0]
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=FORMATS)
    parser.add_argument("--every", type=int, default=1, help="take only every n-th run of inputs")
    arguments = parser.parse_args()
    chunks, failures = range(0, 2**32 // CHUNK, arguments.every), 0
    for name in arguments.formats:
        with np.errstate(all="ignore"):
            wrong = first_difference(ct.dtype(name), chunks)
        verdict = f"equal on {len(chunks) * CHUNK:,} inputs"
        print(
            f"{name}: {verdict if wrong is None else f'differs at {float(wrong).hex()}'}",
            flush=True,
        )
        failures += wrong is not None
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
