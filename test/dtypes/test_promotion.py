import random

import numpy as np
import pytest

import castir as ct
from castir.dtypes import SCALARS

NUMBERS = (True, 300, 2**70, 1e300, 1j)


def check(*operands):
    try:
        expected = np.result_type(*(getattr(x, "numpy", x) for x in operands))
    except TypeError:
        with pytest.raises(ct.DTypeError, match="astype"):
            ct.result_type(*operands)
    else:
        assert ct.result_type(*operands).numpy == expected, operands


@pytest.mark.parametrize("left", SCALARS)
def test_pairs_agree_with_numpy(left):
    for right in SCALARS + NUMBERS:
        check(left, right)
        check(right, left)


def test_triples_agree_with_numpy():
    rng = random.Random(0)
    for _ in range(1000):
        check(*rng.choices(SCALARS + NUMBERS, k=3))


def test_only_python_numbers_are_weak():
    assert ct.result_type("float32", 1.0) is ct.float32
    for strong in (np.float64(1), np.ones(()), float):
        assert ct.result_type("float32", strong) is ct.float64
    assert ct.result_type(1, 2.0) is ct.float64
    assert ct.result_type(True) is ct.bool


def test_lanes_and_storage_formats():
    assert ct.result_type("int8x4", "uint8x4") == "int16x4"
    assert ct.result_type("float32", "int8x4", 2) == "float32x4"
    assert ct.result_type("mxfp4", "mxfp4") is ct.mxfp4


@pytest.mark.parametrize(
    ("operands", "message"),
    [
        (("int8x4", "int8x2"), "int8x4 and int8x2: .*lanes"),
        (("mxfp4", 1.0), "mxfp4 and a Python float: .*dequantize"),
        (("int4x2", "int8"), "int4x2 and int8: .*unpack"),
        ((), "at least one"),
    ],
)
def test_refusals(operands, message):
    with pytest.raises(ct.DTypeError, match=message):
        ct.result_type(*operands)
