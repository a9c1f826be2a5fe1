"""ct.astype's handling of arrays. Its numbers are tested in test/numerics."""

import numpy as np
import pytest

import castir as ct

FP8 = ct.float8_e4m3fn
X = np.random.default_rng(0).normal(size=(6, 40, 50)).astype(np.float32)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


LAYOUTS = {
    "contiguous": X,
    "fortran": X.T,
    "permuted": X.transpose(1, 2, 0),
    "stepped": X[::2, ::-1, 1::3],
    "column": X[:, :, 7:8].reshape(1, -1, 1),
    "broadcast": np.broadcast_to(X[0, :, :1], (6, 40, 50)),
    "empty": X[:, :0],
    "0-d": X[0, 0, 0, ...],
    "swapped": X.astype(">f4"),
    "unaligned": unaligned(X),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(layout):
    x = LAYOUTS[layout]
    expected = x.astype(np.float32).astype(FP8)
    for _ in range(2):  # The second call takes the short path.
        got = ct.astype(x, FP8)
        assert (got.dtype, got.shape, got.tobytes()) == (
            expected.dtype,
            x.shape,
            expected.tobytes(),
        )


@pytest.mark.parametrize("view", [np.s_[...], np.s_[:, ::2], np.s_[None, 1:, 1:]])
def test_large_arrays_on_several_threads(view, monkeypatch):
    monkeypatch.setenv("CASTIR_NUM_THREADS", "3")
    x = np.random.default_rng(0).standard_normal((1031, 1033), np.float32)[view]
    for _ in range(2):
        assert ct.astype(x, FP8).tobytes() == x.astype(FP8).tobytes()


def test_numbers_lists_and_buffers():
    assert type(ct.astype(0.3, FP8)) is FP8.numpy.type
    assert ct.astype(np.float32(0.3), FP8) == 0.3125
    assert ct.astype([[1, 500]], FP8, saturate=True).tolist() == [[1, 448]]
    assert ct.astype(memoryview(X[0, 0]), FP8).tobytes() == X[0, 0].astype(FP8).tobytes()


def test_the_same_dtype_gives_a_copy():
    got = ct.astype(X, np.float32)
    assert (got == X).all() and not np.shares_memory(got, X)


def test_out_may_be_strided_or_overlap_the_input():
    whole = np.zeros((6, 80, 50), FP8)
    out = whole[:, ::2]
    assert ct.astype(X, FP8, out=out) is out
    assert out.tobytes() == X.astype(FP8).tobytes() and not whole[:, 1::2].view(np.uint8).any()

    memory = np.zeros(1000, np.float32)
    halves = memory.view(np.float16)[:1000]
    halves[:] = np.arange(1000)
    ct.astype(halves, np.float32, out=memory)
    assert memory.tolist() == [*range(1000)]


def test_stochastic_rounding_is_unbiased_and_follows_its_seed():
    x = np.full(100_000, 1.1, np.float32)
    first, again, other = (
        ct.astype(x, "float4_e2m1fn", rounding="stochastic", rng=n) for n in (1, 1, 2)
    )
    assert set(first.tolist()) == {1, 1.5}
    assert first.astype(np.float64).mean() == pytest.approx(1.1, abs=0.003)
    assert first.tobytes() == again.tobytes() != other.tobytes()


def test_a_lost_imaginary_part_warns_at_the_callers_line():
    for _ in range(2):
        with pytest.warns(np.exceptions.ComplexWarning) as caught:
            assert ct.astype(np.array([1 + 2j]), FP8) == 1
        assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("mxfp4", {}, "use ct.quantize"),
        ("int4x2", {}, "use ct.pack"),
        (FP8, {"rounding": "up"}, "unknown rounding 'up'; use one of nearest_even"),
        (FP8, {"random_bits": np.uint8(1)}, "go together"),
        (FP8, {"rng": 1}, "rng is for"),
        (FP8, {"rounding": "stochastic", "random_bits": 1.5}, "8, 16 or 32 bits"),
        ("int8", {"rounding": "stochastic"}, "needs a float"),
        (FP8, {"out": np.zeros(X.shape, np.uint8)}, "out must have the dtype"),
        (FP8, {"out": np.zeros(3, FP8)}, "out must have the shape"),
        (FP8, {"out": np.broadcast_to(np.zeros(1, FP8), X.shape)}, "read-only"),
    ],
)
def test_bad_requests(target, options, message):
    with pytest.raises(ValueError, match=message):
        ct.astype(X, target, **options)
