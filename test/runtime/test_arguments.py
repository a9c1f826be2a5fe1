"""What a compiled function accepts, and how it refuses the rest."""

import array
import inspect
import pickle

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import castir as ct
from castir.runtime.entry import Entry, fast_calls, forward_to

STRIDED = "memref<?x?xf32, strided<[?, ?], offset: ?>>"


def copier(name, source, target):
    return f"""
    func.func @{name}(%from: {source} loc("source"), %to: {target} loc("target")) {{
      memref.copy %from, %to : {source} to {target}
      return
    }}"""


def identity(name, kind):
    return f"func.func @{name}(%x: {kind}) -> {kind} {{ return %x : {kind} }}\n"


@pytest.fixture(scope="module")
def lib():
    kinds = {
        **{kind: kind for kind in ("i1", "i8", "i64", "ui8", "ui64", "f16", "f32", "f64", "index")},
        "c64": "complex<f32>",
        "view": "memref<?x?xf32>",
        "longs": "memref<?xi64>",
        "unranked": "memref<*xf32>",
        "tensor": "tensor<?x?xf32>",
        "point": "memref<f32>",
        "grid": "vector<2x3xf32>",
        "bf16s": "memref<?xbf16>",
        "odd": "i24",
        "number": "tensor<f32>",
        "local": "memref<?xf32, 1>",
    }
    return ct.compile(
        copier("copy", "memref<?x?xf32>", "memref<?x?xf32>")
        + copier("gather", STRIDED, "memref<?x?xf32>")
        + copier("scatter", "memref<?x?xf32>", STRIDED)
        + copier("fixed", "memref<2x3xf32, strided<[1, 2], offset: 5>>", "memref<2x3xf32>")
        + "".join(identity(*item) for item in kinds.items())
    )


def matrix(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("i1", True, np.True_),
        ("i1", np.False_, np.False_),
        ("i8", -128, np.int8(-128)),
        ("i8", np.uint16(127), np.int8(127)),
        ("i8", True, np.int8(1)),
        ("ui8", 255, np.uint8(255)),
        ("ui64", 2**64 - 1, np.uint64(2**64 - 1)),
        ("i64", -(2**63), np.int64(-(2**63))),
        ("index", np.array(7), np.int64(7)),
        ("f32", 0.1, np.float32(0.1)),
        ("f32", np.float64(0.1), np.float32(0.1)),
        ("f32", 2**60 + 2**36 + 1, np.float32(2**60 + 2**37)),
        ("f32", float("-inf"), np.float32("-inf")),
        ("f64", 3, np.float64(3)),
        ("f64", ml_dtypes.bfloat16(1.5), np.float64(1.5)),
        ("c64", 1 - 2.5j, np.complex64(1 - 2.5j)),
        ("f64", np.float32(0.1), np.float64(np.float32(0.1))),
        ("f64", np.int8(-1), np.float64(-1)),
        ("f16", -0.1, np.float16(-0.1)),
        ("f16", 2049, np.float16(2048)),
        ("f16", float("inf"), np.float16("inf")),
        ("c64", 2, np.complex64(2)),
    ],
)
def test_scalars_are_converted(lib, name, value, expected):
    result = lib[name](value)
    assert type(result) is type(expected) and result == expected


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("i8", 128, OverflowError),
        ("i8", np.int64(-129), OverflowError),
        ("ui8", -1, OverflowError),
        ("i64", 2**63, OverflowError),
        ("ui64", 2**64, OverflowError),
        ("i1", 2, OverflowError),
        ("f32", 1e300, OverflowError),
        ("f16", -70000.0, OverflowError),
        ("i64", np.uint64(2**63), OverflowError),
        ("i64", np.timedelta64(1, "s"), TypeError),
        ("i8", 1.0, TypeError),
        ("f32", 1j, TypeError),
        ("f32", "1", TypeError),
        ("f32", None, TypeError),
        ("f32", np.zeros(2), TypeError),
    ],
)
def test_scalars_are_checked(lib, name, value, error):
    with pytest.raises(error, match=rf"{name}\(\) argument 1"):
        lib[name](value)


def read_only(data):
    data.flags.writeable = False
    return data


@pytest.mark.parametrize(
    ("target", "error", "cause"),
    [
        (np.zeros((2, 3)), TypeError, "dtype float32, got float64"),
        (np.zeros((2, 3), np.int32), TypeError, "dtype float32, got int32"),
        (matrix(6), TypeError, "rank 2"),
        (matrix(3, 2), ValueError, r"shape \(2, 3\), got \(3, 2\)"),
        (matrix(3, 2).T, ValueError, "C-contiguous"),
        (np.zeros((2, 3), ">f4"), ValueError, "byte order"),
        (np.zeros(25, np.uint8)[1:].view(np.float32).reshape(2, 3), ValueError, "aligned"),
        (read_only(matrix(2, 3)), ValueError, "read-only"),
        ([[0.0] * 3] * 2, TypeError, "expected an array"),
        (np.ma.masked_equal(matrix(2, 3), 1), ValueError, "masked"),
    ],
)
def test_arrays_are_checked(lib, target, error, cause):
    with pytest.raises(error, match=rf"argument 2 \(target: .*{cause}") as caught:
        lib.fixed(matrix(3, 2).T, target)
    assert caught.traceback[-1].name == "test_arrays_are_checked"


def test_count_and_keywords(lib):
    with pytest.raises(TypeError, match="takes 2 arguments, got 1"):
        lib.copy(matrix(1, 1))
    with pytest.raises(TypeError, match="source"):
        lib.copy(matrix(1, 1), source=matrix(1, 1))
    target = np.zeros((2, 2), np.float32)
    lib.copy(target=target, source=read_only(matrix(2, 2)))
    assert (target == matrix(2, 2)).all()
    assert list(inspect.signature(lib.copy).parameters) == ["source", "target"]
    assert "copy(source: memref<?x?xf32>, target" in repr(lib.copy)


steps = st.sampled_from([1, 2, 3, -1, -2])


@given(st.integers(0, 5), st.integers(0, 5), steps, steps, st.booleans())
def test_any_layout_gives_numpys_answer(lib, rows, columns, down, across, transpose):
    def lay_out(base):
        return (base.T if transpose else base)[::down, ::across][:rows, :columns]

    source = lay_out(matrix(15, 15))
    for function in (lib.gather, lib.copy):
        target = np.zeros(source.shape, np.float32)
        function(source, target)
        assert (target == source).all()
    assert (lib.tensor(source) == source).all()
    ours, numpys = np.zeros((2, 15, 15), np.float32)
    lib.scatter(target, lay_out(ours))
    lay_out(numpys)[...] = target
    assert (ours == numpys).all()


def test_broadcast_static_and_fractional_strides(lib):
    target = np.zeros((2, 3), np.float32)
    field = np.zeros((2, 3), [("x", "f4"), ("y", "u1")])["x"]
    field[...] = matrix(2, 3) + 1
    for source in (np.broadcast_to(matrix(3), (2, 3)), field):
        lib.gather(source, target)
        assert (target == source).all()
    lib.fixed(matrix(3, 2).T, target)
    assert (target == matrix(3, 2).T).all()
    with pytest.raises(ValueError, match="strides"):
        lib.scatter(target, field)


def test_no_copy_where_it_would_show(lib):
    square = matrix(3, 3)
    with pytest.raises(ValueError, match="overlaps"):
        lib.copy(square.T, square)
    with pytest.raises(ValueError, match="returns a view"):
        lib.view(square.T)


@pytest.mark.parametrize("shape", [(), (0,), (3,), (2, 1, 3), (1,) * 64])
def test_unranked(lib, shape):
    data = np.ones(shape, np.float32)
    result = lib.unranked(data)
    assert result.shape == shape and (np.shares_memory(result, data) or not data.size)


def test_equal_dtypes_that_are_other_objects(lib):
    assert lib.longs(np.arange(3, dtype=np.longlong)).tolist() == [0, 1, 2]
    assert (lib.view(pickle.loads(pickle.dumps(matrix(2, 2)))) == matrix(2, 2)).all()


def test_vectors_and_zero_rank(lib):
    assert (lib.grid(matrix(3, 2).T) == matrix(3, 2).T).all()
    assert lib.grid([[1, 2, 3], [4, 5, 6]]).tolist() == [[1, 2, 3], [4, 5, 6]]
    assert lib.number(2) == lib.number(np.float32(2)) == lib.local(matrix(3))[2] == 2
    assert lib.point(np.array(2, np.float32)).shape == ()


def test_a_type_without_a_dtype_spoils_only_its_function(lib):
    with pytest.raises(TypeError, match="no value for i24"):
        lib.odd(1)


class Exporter:
    def __init__(self, source, device=(1, 0)):
        self.__dlpack__ = source.__dlpack__
        self.__dlpack_device__ = lambda: device


def test_buffers_and_dlpack(lib):
    numbers = array.array("q", [1, 2, 3])
    lib.longs(numbers)[0] = 7
    assert numbers[0] == 7
    target = np.zeros((3, 2), np.float32)
    lib.gather(Exporter(matrix(2, 3).T), Exporter(target))
    assert (target == matrix(2, 3).T).all()
    with pytest.raises(ValueError, match="read-only"):
        lib.copy(target, Exporter(read_only(matrix(3, 2))))
    with pytest.raises(ValueError, match=r"CUDA.*CPU"):
        lib.view(Exporter(target, (2, 0)))


def test_torch(lib):
    torch = pytest.importorskip("torch")
    tensor = torch.arange(4, dtype=torch.bfloat16)
    for index, source in enumerate((tensor, Exporter(tensor))):
        view = lib.bf16s(source)
        view[index] = 9
        assert view.dtype == ml_dtypes.bfloat16
    assert tensor.tolist() == [9, 9, 2, 3]
    bytes_ = ct.compile(identity("f", "memref<?xf8E4M3FN>"))
    for source in (small := tensor.to(torch.float8_e4m3fn), Exporter(small)):
        assert bytes_.f(source).astype(float).tolist() == [9, 9, 2, 3]
    assert lib.tensor(torch.ones(2, 2, requires_grad=True)).sum() == 4
    with pytest.raises(ValueError, match="meta"):
        lib.view(torch.ones(2, 2, device="meta"))


def test_targets_decline_to_a_fallback(lib):
    def fallback(*args, **kwargs):
        return "declined", kwargs

    only_floats = Entry.of(lib.f64.target(fallback, exact=(float,)))
    assert only_floats(1.5) == 1.5
    for other in (np.float64(1.5), 1, True):
        assert only_floats(other) == ("declined", {})
    assert only_floats(1.5, x=1) == ("declined", {"x": 1})

    strided = Entry.of(lib.gather.target(fallback, decline_contiguous=True))
    assert strided(matrix(2, 2), matrix(2, 2)) == ("declined", {})
    assert strided(matrix(2, 2).T, matrix(2, 2)) is None

    no_ones = Entry.of(lib.copy.target(fallback, decline_unit_sizes=True))
    assert no_ones(matrix(1, 2), matrix(1, 2)) == ("declined", {})
    assert no_ones(matrix(2, 2), matrix(2, 2)) is None

    @fast_calls
    class Lazy(Entry):
        def __init__(self):
            self._target = forward_to(self.specialise)

        def specialise(self, x):
            self._target = lib.f32.target(only_floats)
            return self(x)

    assert type(Lazy()(2.0)) is np.float32
    assert Lazy()(1e300) == 1e300
