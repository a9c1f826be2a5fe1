"""pack and unpack against NumPy's bit packing, and MX against gfloat."""

import gfloat
import numpy as np
import pytest
from gfloat import formats

import castir as ct
from castir.dtypes import SCALARS

MX = {
    "mxfp4": formats.format_info_mxfp4_e2m1,
    "mxfp6_e2m3": formats.format_info_mxfp6_e2m3,
    "mxfp6_e3m2": formats.format_info_mxfp6_e3m2,
    "mxfp8_e4m3": formats.format_info_mxfp8_e4m3,
    "mxfp8_e5m2": formats.format_info_mxfp8_e5m2,
    "mxint8": formats.format_info_mxint8,
}


def packed_bits(codes, bits):
    stream = np.unpackbits(np.uint8(codes)[..., None], axis=-1, count=bits, bitorder="little")
    return np.packbits(stream, bitorder="little").tobytes()


@pytest.mark.parametrize("d", [d for d in SCALARS if d.bits < 8])
@pytest.mark.parametrize("shape", [(8,), (3, 88), (0, 8), (2, 0)])
def test_pack_and_unpack(d, shape):
    noisy = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    packed = ct.pack(noisy.view(d.numpy))
    lanes = {1: 8, 2: 4, 4: 2, 6: 4}[d.bits]
    assert ct.dtype(packed) is d.with_lanes(lanes)
    assert packed.shape == (*shape[:-1], shape[-1] // lanes)
    assert packed.tobytes() == packed_bits(noisy, d.bits)
    unpacked = ct.unpack(packed)
    assert ct.dtype(unpacked) is d
    np.testing.assert_equal(unpacked.view(np.uint8), noisy & (1 << d.bits) - 1)


def test_more_lanes_and_other_layouts():
    x = (np.arange(128) % 15).astype(ct.uint4).reshape(16, 8).T
    packed = ct.pack(x, lanes=8)
    assert (ct.dtype(packed), packed.shape) == ("uint4x8", (8, 2))
    np.testing.assert_equal(ct.unpack(packed[::-1]), x[::-1])
    np.testing.assert_equal(ct.unpack(packed[1, 1]), x[1, 8:])


def blocks(source):
    rng = np.random.default_rng(0)
    scaled = rng.normal(size=(40, 32)) * 2.0 ** rng.integers(-150, 125, size=(40, 1))
    ties = rng.integers(-256, 257, size=(20, 32)) / 16
    special = np.zeros((6, 32))
    special[1] = -0.0
    special[2, :3] = 2.0**-149, -(2.0**-130), 2.0**-127
    special[3, :3] = np.finfo(np.float32).max, -(2.0**127), 1
    special[4, :3] = np.inf, 1, -(2.0**126)
    special[5, :3] = -np.inf, -1.999, 1.999
    return np.concatenate([scaled, ties, special]).astype(source)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(
    ("format", "source"),
    [*((name, "float32") for name in MX), ("mxfp4", "float64"), ("mxint8", "bfloat16")],
)
def test_mx_equals_gfloat(format, source):
    x, info = blocks(ct.dtype(source).numpy), MX[format]
    quantized = ct.quantize(x, format)
    assert (ct.dtype(quantized), quantized.shape) == (format, (len(x), 1))
    for row, block, values in zip(
        x.astype(np.float64), quantized, ct.dequantize(quantized), strict=True
    ):
        scale = gfloat.compute_scale_amax(info.etype.emax, row)
        codes = [*gfloat.encode_block(info, scale, row / scale)]
        assert block.tobytes() == bytes(codes[:1]) + packed_bits(codes[1:], info.etype.k)
        np.testing.assert_equal(values, np.float32([*gfloat.decode_block(info, codes)]))


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("format", MX)
def test_any_bytes_dequantize_as_in_gfloat(format):
    d = ct.dtype(format)
    codes = np.random.default_rng(0).integers(1 << d.element.bits, size=(64, 32))
    scales = [0, 1, 254, 255, *range(4, 244, 4)]
    data = b"".join(
        bytes([s]) + packed_bits(c, d.element.bits) for s, c in zip(scales, codes, strict=True)
    )
    expected = [
        [*gfloat.decode_block(MX[format], [s, *c])]
        for s, c in zip(scales, codes.tolist(), strict=True)
    ]
    np.testing.assert_equal(
        ct.dequantize(np.frombuffer(data, d.numpy)), np.float32(expected).ravel()
    )


@pytest.mark.parametrize("format", MX)
def test_a_nan_spoils_its_own_block_alone(format):
    x = np.ones(64, np.float32)
    x[5] = np.nan
    quantized = ct.quantize(x, format)
    assert quantized[0].tobytes() == b"\xff".ljust(quantized.itemsize, b"\0")
    np.testing.assert_equal(ct.dequantize(quantized), [np.nan] * 32 + [1] * 32)


def test_layouts_threads_and_other_dtypes(monkeypatch):
    x = np.random.default_rng(0).standard_normal((1024, 1031), np.float32).T
    monkeypatch.setenv("CASTIR_NUM_THREADS", "1")
    alone = ct.quantize(x.copy(), "mxfp4")
    values = ct.dequantize(alone)
    monkeypatch.setenv("CASTIR_NUM_THREADS", "3")
    assert ct.quantize(x, "mxfp4").tobytes() == alone.tobytes()
    assert (
        ct.dequantize(alone[::-1], "bfloat16").tobytes()
        == values[::-1].astype(ct.bfloat16).tobytes()
    )
    fours = ct.astype(x, "float4_e2m1fn")
    assert ct.unpack(ct.pack(fours)).tobytes() == fours.tobytes()
    assert ct.dequantize(ct.quantize([*range(32)], "mxint8")).tolist() == [*range(32)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: ct.quantize(np.zeros((32, 40)), "mxfp4"),
            r"multiple of 32; the shape is \(32, 40\)",
        ),
        (lambda: ct.quantize(1.0, "mxfp4"), r"multiple of 32; the shape is \(\)"),
        (lambda: ct.quantize(np.zeros(32), "float16"), "float16 is no MX format; use one of mxfp4"),
        (lambda: ct.quantize(np.zeros(32, complex), "mxfp4"), "takes real numbers"),
        (lambda: ct.dequantize(np.zeros(17, np.uint8)), "cannot dequantize uint8"),
        (lambda: ct.dequantize(np.zeros(1, ct.mxfp4.numpy), "int8"), "it gives floats"),
        (lambda: ct.pack(np.zeros(3, ct.int4)), "multiple of 2"),
        (lambda: ct.pack(np.zeros(6, ct.int4), lanes=3), "multiples of 2, not 3"),
        (lambda: ct.pack(np.zeros(8, np.int8)), "cannot pack int8"),
        (lambda: ct.unpack(np.zeros(8, ct.int4)), "cannot unpack int4"),
    ],
)
def test_bad_requests(call, message):
    with pytest.raises(ValueError, match=message):
        call()
