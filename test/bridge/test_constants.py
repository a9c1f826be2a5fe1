"""Round trips, bit for bit, and agreement with MLIR's own parser and printer."""

import gc
import io
import shutil
import subprocess
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from mlir import ir

import castir as ct
from castir.dtypes import MX_FORMATS, SCALARS

PACKED = [ct.dtype(name) for name in ("int4x2", "float4_e2m1fnx2", "float6_e2m3fnx4", "int1x8")]
LANES = [ct.dtype(name) for name in ("float32x4", "uint8x3", "boolx4", "longdoublex2")]
BUILT_IN = [d for d in SCALARS if d != "float8_e5m3fnu"]


def random_bits(d, shape, seed=0):
    """Return an array of random bit patterns, NaNs with payloads among them."""
    rng = np.random.default_rng(seed)
    data = rng.integers(0, 256, int(np.prod(shape)) * d.itemsize, np.uint8)
    if d.value_bits < 8 and not (d.is_packed or d.is_block):
        data &= 2**d.value_bits - 1
    if "longdouble" in d:
        data.reshape(-1, 16)[:, 10:] = 0
        data.reshape(-1, 16)[:, 7] |= 0x80  # x87 numbers without the integer bit are invalid.
    return data.view(d.numpy.base).reshape(shape + d.numpy.shape)


def assert_same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    actual, expected = (np.frombuffer(x.tobytes(), np.uint8) for x in (actual, expected))
    np.testing.assert_array_equal(actual, expected)


def module_with(attributes):
    module = ir.Module.create()
    module.operation.attributes["t.all"] = ir.ArrayAttr.get(attributes)
    return module


def as_bytecode(module):
    file = io.BytesIO()
    module.operation.write_bytecode(file)
    return file.getvalue()


def read_all(source):
    with ct.Context([]):
        return [ct.from_attr(a) for a in ir.Module.parse(source).operation.attributes["t.all"]]


@pytest.fixture
def context():
    with ct.Context([]) as entered:
        yield entered


@pytest.mark.parametrize("d", [*SCALARS, *MX_FORMATS, *PACKED, *LANES])
@pytest.mark.parametrize("resource", [None, "weights"])
def test_round_trip_through_text_and_bytecode(context, d, resource):
    arrays = [random_bits(d, shape) for shape in [(), (1,), (0,), (3, 0), (7,), (8,), (13, 11)]]
    big = arrays[-1]
    arrays += [big[::-2, 1::3], big.swapaxes(0, 1), np.broadcast_to(big[:1], big.shape)]
    arrays += [np.broadcast_to(big[i : i + 1, :1], big.shape) for i in range(4)]
    arrays += [arrays[-1].copy()]
    attributes = [ct.to_attr(array, d, resource=resource) for array in arrays]
    module = module_with(attributes)
    for attribute, array in zip(attributes, arrays, strict=True):
        assert attribute.type == ct.type_of(array, d)
        assert ("dense_resource" in str(attribute)) == (resource is not None or d not in BUILT_IN)
    direct = [ct.from_attr(attribute) for attribute in attributes]
    # MLIR's parser reads a decimal literal as an f64 first, which is too narrow for an f80.
    text = direct if "longdouble" in d and not resource else read_all(str(module))
    for results in (direct, text, read_all(as_bytecode(module))):
        for result, array in zip(results, arrays, strict=True):
            assert_same(result, array)
            assert result.flags.writeable


@pytest.mark.parametrize("d", SCALARS)
def test_scalars_keep_their_bits(context, d):
    if d.bits <= 8:
        values = np.arange(2**d.value_bits, dtype=np.uint8).view(d)
    else:
        values = random_bits(d, (300,))
        if d.is_floating_point:
            values[:4] = [np.nan, -0.0, np.inf, -np.inf]
            values[4] = np.inf
            values[4:5].view(np.uint8)[0] = 1  # A signalling NaN.
        if d == "longdouble":
            values.view(np.uint8).reshape(-1, 16)[:, 10:] = 0
    for index, value in enumerate(values):
        attribute = ct.to_attr(value)
        back = ct.from_attr(attribute)
        if d.is_complex or d == "float8_e5m3fnu":
            assert attribute.type.rank == 0
        else:
            assert type(back) is d.numpy.type and attribute.type == ct.to_mlir(d)
            assert ct.to_attr(value, ct.to_mlir(d)) == attribute
        back = np.array(back)
        if d == "longdouble":  # NumPy leaves a scalar's padding undefined.
            back.reshape(1).view(np.uint8)[10:] = 0
        assert_same(back, values[index, ...])


@pytest.mark.parametrize("d", [d for d in BUILT_IN if d.bits <= 64 or d == "complex128"])
def test_values_agree_with_mlirs_parser(context, d):
    def literal(x):
        if d.is_complex:
            return f"({complex(x).real:.17e}, {complex(x).imag:.17e})"
        return f"{float(x):.17e}" if d.is_floating_point else str(x).lower()

    values = random_bits(d, (40,))
    with np.errstate(invalid="ignore"):
        values = values[np.isfinite(values.astype(np.complex128))]
    text = f"dense<[{', '.join(map(literal, values))}]> : tensor<{values.size}x{d.mlir_name}>"
    assert ct.to_attr(values) == ir.Attribute.parse(text)
    assert_same(ct.from_attr(ir.Attribute.parse(text)), values)
    for value in () if d.is_complex else values:
        suffix = "" if d.is_bool else f" : {d.mlir_name}"
        assert ct.to_attr(value) == ir.Attribute.parse(literal(value) + suffix)


def test_f80_agrees_with_mlirs_parser(context):
    values = np.array([1.5, -3], np.longdouble)
    assert ct.to_attr(values) == ir.Attribute.parse("dense<[1.5, -3.0]> : tensor<2xf80>")
    assert ct.to_attr(values[0]) == ir.Attribute.parse("1.5 : f80")
    pair = ir.Attribute.parse("dense<(1.5, -3.0)> : tensor<2xcomplex<f80>>")
    assert ct.from_attr(pair).tolist() == [1.5 - 3j] * 2


@pytest.mark.parametrize("d", [d for d in SCALARS if d.itemsize > 1])
def test_big_endian(context, d):
    values = random_bits(d, (3, 5))
    part = (d.component or d).itemsize
    swapped = values.view(np.uint8).reshape(-1, part)[:, ::-1].copy().reshape(3, -1)
    big = swapped.view(d.numpy.newbyteorder(">"))
    assert_same(ct.from_attr(ct.to_attr(big)), values)
    assert_same(ct.from_attr(ct.to_attr(big.T)), values.T)


def test_bool_patterns_near_a_splat(context):
    for size in range(1, 20):
        for fill in (False, True):
            for odd in (None, 0, size - 1):
                values = np.full(size, fill)
                if odd is not None:
                    values[odd] = not fill
                text = f"dense<{values.tolist()}> : tensor<{size}xi1>".lower()
                assert ct.to_attr(values) == ir.Attribute.parse(text)
                assert_same(ct.from_attr(ir.Attribute.parse(text)), values)


@pytest.mark.parametrize("resource", [None, "r"])
def test_unused_bits_do_not_matter(context, resource):
    dirty = np.array([0xFF, 0xF2], np.uint8)
    for name, clean in (("int4", [-1, 2]), ("uint1", [1, 0]), ("bool", [True, True])):
        attribute = ct.to_attr(dirty.view(name), resource=resource)
        assert_same(ct.from_attr(attribute), np.array(clean, name))
        assert resource or attribute == ct.to_attr(np.array(clean, name))
    assert ct.to_attr(dirty.view("int4")[0]) == ir.Attribute.parse("-1 : i4")


@pytest.mark.parametrize("name", ["int8", "float32", "complex64", "complex128"])
def test_large_arrays_near_a_splat(context, name):
    values = np.zeros(5000, name)
    assert ct.to_attr(values).is_splat
    values[17] = -1 if name == "int8" else -0.0
    assert_same(ct.from_attr(ct.to_attr(values)), values)


def test_a_broadcast_array_is_not_expanded(context):
    attribute = ct.to_attr(np.broadcast_to(1.5, (10**6, 10**6)), "bfloat16")
    assert str(attribute) == "dense<1.500000e+00> : tensor<1000000x1000000xbf16>"


@pytest.mark.parametrize("name", ["float32", "int4", "mxfp4"])
@pytest.mark.parametrize("resource", [None, "r"])
def test_no_copy_is_made_on_the_way_in(context, name, resource):
    array = random_bits(ct.dtype(name), (2**18,))
    tracemalloc.start()
    ct.to_attr(array, resource=resource)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < array.nbytes / 4


@pytest.mark.parametrize("resource", [None, "r"])
def test_copies_are_independent(resource):
    array = np.arange(1000.0)
    with ct.Context([]):
        attribute = ct.to_attr(array, resource=resource)
        array[:] = 0
        ct.from_attr(attribute)[:] = 0
        back = ct.from_attr(attribute)
    del attribute
    gc.collect()
    assert_same(back, np.arange(1000.0))


def test_resource_names(context):
    packed, other = (random_bits(ct.int4x2, (9,), seed) for seed in (0, 1))
    assert ct.to_attr(packed) == ct.to_attr(packed.copy()) != ct.to_attr(other)
    assert str(ct.to_attr(packed, context=ct.Context([]))) == str(ct.to_attr(packed))
    names = ["w", "w", "layer.0/q", 'a "b"\n', "größe", "0"]
    attributes = [ct.to_attr([i], resource=name) for i, name in enumerate(names)]
    assert isinstance(attributes[0], ir.DenseResourceElementsAttr)
    assert str(attributes[0]) == "dense_resource<w> : tensor<1xi64>"
    for source in (str(module_with(attributes)), as_bytecode(module_with(attributes))):
        assert np.concatenate(read_all(source)).tolist() == list(range(len(names)))
    with pytest.raises(ValueError, match="empty"):
        ct.to_attr([1], resource="")
    with pytest.raises(TypeError, match="must be a name"):
        ct.to_attr([1], resource=True)


def test_an_empty_resource_survives_repeated_saving(run_python):
    source = """
        import io, numpy as np, castir as ct
        from mlir import ir
        with ct.Context([]):
            module = ir.Module.create()
            module.operation.attributes["t.a"] = ct.to_attr(np.zeros(0, ct.mxfp4.numpy))
            for _ in range(2):
                module = ir.Module.parse(str(module))
                file = io.BytesIO()
                module.operation.write_bytecode(file)
                module = ir.Module.parse(file.getvalue())
            print(ct.from_attr(module.operation.attributes["t.a"]).shape)
    """
    assert run_python(source).stdout == "(0,)\n"


@pytest.mark.skipif(not shutil.which("mlir-opt-22"), reason="needs mlir-opt-22")
@pytest.mark.parametrize("flags", [[], ["--emit-bytecode"]])
def test_through_another_build_of_mlir(context, flags):
    arrays = [random_bits(d, (size,)) for d in BUILT_IN for size in (5, 131)]
    arrays = [a for a in arrays if flags or "longdouble" not in ct.dtype(a) or a.size > 100]
    module = module_with([ct.to_attr(a, resource=r) for r in (None, "r") for a in arrays])
    done = subprocess.run(
        ["mlir-opt-22", *flags], input=as_bytecode(module), capture_output=True, check=True
    )
    for result, array in zip(read_all(done.stdout), 2 * arrays, strict=True):
        assert_same(result, array)


def test_upstreams_attributes(context):
    array = np.arange(6, dtype=np.float32).reshape(2, 3)
    resource = ir.DenseResourceElementsAttr.get_from_buffer(array, "r", ct.type_of(array))
    for attribute in (ir.DenseElementsAttr.get(array), resource):
        assert_same(ct.from_attr(attribute), array)
    short = ir.DenseResourceElementsAttr.get_from_buffer(array[0], "s", ct.type_of(array))
    with pytest.raises(ValueError, match=r"needs 24 bytes.* has 12"):
        ct.from_attr(short)


@pytest.mark.parametrize(
    ("text", "dtype", "expected"),
    [
        ("true", None, np.True_),
        ("true", "uint1", ml_dtypes.uint1(1)),
        ("-1 : i64", "uint64", np.uint64(2**64 - 1)),
        ("-7 : index", None, np.int64(-7)),
        ("dense<[1, -2]> : vector<2xindex>", None, np.array([1, -2])),
        ("dense<-1> : tensor<2xsi8>", "int8", np.array([-1, -1], "int8")),
        ("dense<-1> : tensor<2xi4>", "uint4", np.array([15, 15], "uint4")),
        ("dense<true> : tensor<20xi1>", None, np.ones(20, bool)),
        ("dense<1.0> : tensor<0xf32>", None, np.ones(0, "f4")),
        ("dense<> : tensor<0xi1>", None, np.ones(0, bool)),
        ("dense<3> : memref<2xui16>", None, np.array([3, 3], "uint16")),
        ("array<i1: true, false>", None, np.array([True, False])),
        ("array<bf16: 1.5>", None, np.array([1.5], "bfloat16")),
        ("array<i8: -1>", "uint8", np.array([255], "uint8")),
        ("array<i64>", None, np.zeros(0, "int64")),
    ],
)
def test_reading_text(context, text, dtype, expected):
    result = ct.from_attr(ir.Attribute.parse(text), dtype)
    assert type(result) is type(expected)
    assert_same(result, expected)


@pytest.mark.parametrize(
    ("text", "dtype", "message"),
    [
        ("18446744073709551616 : i128", None, "i128 has no dtype"),
        ("dense<1.0> : tensor<2xtf32>", None, "tf32 has no dtype"),
        ("dense<1> : tensor<2xi32>", "float32", "only gives a signless integer"),
        ("dense<1> : tensor<2xi32>", "uint8", "only gives a signless integer"),
        ("dense<1> : tensor<2xui8>", "int8", "only gives a signless integer"),
        ("dense<1.0> : vector<[4]xf32>", None, "not fixed"),
        ("dense_resource<absent> : tensor<2xf32>", None, "has no data"),
        ('dense<"a"> : tensor<2x!castir.f8E5M3FNU>', None, "cannot read"),
        ('"text"', None, "cannot read"),
    ],
)
def test_what_cannot_be_read(context, text, dtype, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ct.from_attr(ir.Attribute.parse(text), dtype)


@pytest.mark.parametrize("d", [d for d in BUILT_IN if d.bits >= 8 and not d.is_complex])
def test_dense_arrays(context, d):
    values = random_bits(d, (9,))
    attribute = ct.to_dense_array(values)
    assert str(attribute).startswith(f"array<{d.mlir_name}: ")
    assert_same(read_all(as_bytecode(module_with([attribute])))[0], values)


def test_dense_array_classes_and_refusals(context):
    assert list(ct.to_dense_array([4, 2])) == [4, 2]
    assert ct.to_dense_array([], "int32") == ir.DenseI32ArrayAttr.get([])
    assert type(ct.to_dense_array([True])) is ir.DenseBoolArrayAttr
    for dtype in ("int4", "complex64", "float8_e5m3fnu", ir.IndexType.get()):
        with pytest.raises(ct.DTypeError, match="a dense array holds"):
            ct.to_dense_array([1], dtype)
    with pytest.raises(ValueError, match="one dimension"):
        ct.to_dense_array([[1]])


def test_dense_attributes_come_back_from_ops():
    text = """module attributes {t.c = dense<(1.0, 2.0)> : tensor<2xcomplex<f32>>,
        t.f = dense<1.0> : tensor<2xf32>, t.i = dense<1> : tensor<2xi8>} {}"""
    attributes = ir.Module.parse(text, ir.Context()).operation.attributes
    assert ct.from_attr(attributes["t.c"]).tolist() == [1 + 2j] * 2
    assert [type(attributes[name]) for name in ("t.c", "t.f", "t.i")] == [
        *(ir.DenseElementsAttr, ir.DenseFPElementsAttr, ir.DenseIntElementsAttr)
    ]


def test_torch_tensors(context):
    torch = pytest.importorskip("torch")
    weights = torch.arange(6.0, requires_grad=True).reshape(2, 3).to(torch.bfloat16).T
    assert ct.to_attr(weights) == ct.to_attr(np.arange(6).reshape(2, 3).T, "bfloat16")
    assert str(ct.to_attr(torch.tensor(3))) == "dense<3> : tensor<i64>"
    assert str(ct.type_of(torch.zeros(0, 2))) == "tensor<0x2xf32>"
