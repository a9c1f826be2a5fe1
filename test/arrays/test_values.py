"""The same functions on values inside ct.jit, with the arrays' results as the oracle."""

import re

import numpy as np
import pytest

import castir as ct
from castir.dtypes import MX_FORMATS, SCALARS

X = np.random.default_rng(0).normal(size=(5, 64)).astype(np.float32) * 4


def assert_identical(got, expected):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    assert got.tobytes() == expected.tobytes()


def check(function, *arguments):
    """Compare the compiled function with the plain one, and return its Library."""
    jitted = ct.jit(function)
    assert_identical(jitted(*arguments), function(*arguments))
    return jitted.compile(*arguments)


def allocations(library):
    return len(re.findall(r"memref\.alloc\(", library.stages["loops"]))


@pytest.mark.parametrize(
    ("source", "target", "options"),
    [
        ("float32", "float8_e5m3fnu", {"saturate": True}),
        ("float32", "float4_e2m1fn", {"rounding": "toward_zero"}),
        ("float32", "uint8", {"saturate": True}),
        ("float32", "int1", {}),
        ("float32", "uint1", {}),
        ("float32", "bool", {}),
        ("uint8", "bfloat16", {}),
        ("uint8", "int8", {"saturate": True}),
        ("int1", "uint1", {"saturate": True}),
        ("int1", "float16", {}),
        ("uint1", "int1", {}),
        ("bfloat16", "complex32", {}),
    ],
)
def test_astype_on_scalars_and_tensors(source, target, options):
    def whole(x):
        return ct.astype(x, target, **options)

    def one_by_one(x, out):
        for i in range(x.shape[0]):
            out[i] = ct.astype(x[i], target, **options)

    x = ct.astype(X[0], source)
    check(whole, x)
    out = np.zeros(x.shape, ct.dtype(target).numpy)
    ct.jit(one_by_one)(x, out)
    assert_identical(out, whole(x))


def test_stochastic_rounding_takes_its_bits_as_values():
    def convert(x, bits):
        return ct.astype(x, ct.float8_e5m2, rounding="stochastic", random_bits=bits)

    check(convert, X, np.random.default_rng(0).integers(1 << 16, size=X.shape, dtype=np.uint16))


@pytest.mark.parametrize("d", [d for d in SCALARS if d.bits < 8])
def test_pack_and_unpack_on_tensors(d):
    def pack(x):
        return ct.pack(ct.astype(x * 0.5, d))

    def unpack(packed):
        return ct.unpack(packed).astype(np.float32) + 1

    assert allocations(check(pack, X)) == 1
    check(unpack, pack(X))


@pytest.mark.parametrize("format", MX_FORMATS)
def test_mx_on_tensors_fuses(format):
    def quantize(x, bias, gain):
        return ct.quantize(np.maximum(x * gain + bias, -1), format)

    def dequantize(blocks, bias):
        return ct.dequantize(blocks) * 2 + bias

    arguments = X, X[0], np.float32(3)
    assert allocations(check(quantize, *arguments)) == 1
    assert allocations(check(dequantize, quantize(*arguments), X[0])) == 1


def test_quantize_reads_a_transposed_input():
    def quantize(x):
        return ct.quantize(x.T + 1, "mxfp4")

    check(quantize, X.T.copy())


def test_single_blocks_and_vectors():
    @ct.jit
    def requantize(blocks, out, fours):
        for k in range(blocks.shape[0]):
            values = ct.dequantize(blocks[k])
            out[k] = ct.quantize(values * 3, "mxfp6_e2m3")
            fours[k] = ct.pack(ct.astype(values, ct.uint4, saturate=True), lanes=32)

    blocks = ct.quantize(X.ravel(), "mxfp4")
    out, fours = (np.zeros(10, ct.dtype(name).numpy) for name in ("mxfp6_e2m3", "uint4x32"))
    requantize(blocks, out, fours)
    values = ct.dequantize(blocks)
    assert_identical(out, ct.quantize(values * 3, "mxfp6_e2m3"))
    assert_identical(fours, ct.pack(ct.astype(values, ct.uint4, saturate=True), lanes=32))

    def second_lane(packed):
        return ct.unpack(packed[3])[1]

    check(second_lane, fours)


def test_a_matrix_vector_product_makes_no_copy_of_the_weights():
    @ct.jit
    def matvec(weights, x):
        return ct.dequantize(weights) @ x

    weights = ct.quantize(X, "mxfp4")
    np.testing.assert_allclose(matvec(weights, X[0]), ct.dequantize(weights) @ X[0], rtol=1e-5)
    loops = matvec.compile(weights, X[0]).stages["loops"]
    assert not re.search(r"memref\.alloc\(.*memref<\?x\?(x32)?xf32>", loops)


def test_a_last_axis_that_does_not_divide_raises_when_it_is_known():
    @ct.jit
    def quantize(x):
        return ct.quantize(x, "mxfp4")

    with pytest.raises(ValueError, match="multiple of 32"):
        quantize(X[:, :40].copy())
    with pytest.raises(ValueError, match="multiple of 32"), ct.Builder() as builder:
        quantize.add_to(builder, ct.Tensor[ct.f32, 40])


def test_fusion_reads_an_array_before_a_later_store_to_it():
    def quantize(x):
        doubled = x * 2
        x[0, 0] = 1000
        return ct.quantize(doubled, "mxfp4")

    assert_identical(ct.jit(quantize)(X.copy()), quantize(X.copy()))
