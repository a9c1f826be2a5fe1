"""Each dtype through a compiled call, in both directions, and through a descriptor."""

# ruff: noqa: E501 (an op of MLIR reads best on one line)

import ctypes

import numpy as np
import pytest
from mlir import runtime

import castir as ct
from castir.dtypes import MX_FORMATS, SCALARS

LANES = ("float32x4", "float32x3", "float64x8", "uint8x2", "bfloat16x2", "boolx4")
PACKED = ("int4x2", "uint4x2", "float4_e2m1fnx2", "float6_e2m3fnx4", "int2x8")
NAMES = [d.name for d in SCALARS + MX_FORMATS if "longdouble" not in d.name] + [*LANES, *PACKED]


def sample(name, count=6):
    d = ct.dtype(name)
    raw = np.random.default_rng(0).integers(0, 256, count * d.numpy.itemsize, np.uint8)
    if d.value_bits < 8 and not (d.is_packed or d.is_block):
        raw &= (1 << d.value_bits) - 1
    return np.frombuffer(bytearray(raw), d.numpy)


def functions(name, kind):
    strided = f"memref<?x{kind}, strided<[?], offset: ?>>"
    return f"""
    func.func @"{name}"(%all: {strided}, %one: {kind}) -> (memref<2x{kind}>, {kind}, {strided}) {{
      %0 = arith.constant 0 : index
      %1 = arith.constant 1 : index
      %first = memref.load %all[%0] : {strided}
      %second = memref.load %all[%1] : {strided}
      %new = memref.alloc() : memref<2x{kind}>
      memref.store %one, %new[%0] : memref<2x{kind}>
      memref.store %first, %new[%1] : memref<2x{kind}>
      return %new, %second, %all : memref<2x{kind}>, {kind}, {strided}
    }}"""


@pytest.fixture(scope="module")
def lib():
    with ct.Context():
        return ct.compile("".join(functions(name, ct.to_mlir(name)) for name in NAMES))


@pytest.mark.parametrize("name", NAMES)
def test_every_dtype_crosses_both_ways(lib, name):
    data = sample(name)
    new, second, view = lib[name](data[::-2], data[0])
    assert new.dtype == data.dtype and new.tobytes() == data[[0, 5]].tobytes()
    assert type(second) is type(data[3]) and second.tobytes() == data[3].tobytes()
    assert np.shares_memory(view, data) and view.tobytes() == data[::-2].tobytes()


def test_no_dtype_passes_for_another(lib):
    scalars = [name for name in NAMES if name not in LANES]
    for name in scalars:
        one = sample(name)[0]
        for other in (other for other in scalars if other != name):
            with pytest.raises(TypeError, match="dtype"):
                lib[name](np.zeros(2, ct.dtype(other).numpy), one)


def test_the_attribute_gives_the_sign():
    lib = ct.compile("""
    func.func @f(%x: i8 {castir.dtype = "uint8"}, %m: memref<?xi4> {castir.dtype = "uint4"})
        -> (i8 {castir.dtype = "uint8"}, i8, memref<?xi4>) {
      return %x, %x, %m : i8, i8, memref<?xi4>
    }""")
    unsigned, signed, nibbles = lib.f(200, np.array([15], ct.uint4))
    assert (unsigned, signed, nibbles[0]) == (200, -56, -1)
    with pytest.raises(ct.CompileError, match="uint8"):
        ct.compile('func.func @f(%x: i32 {castir.dtype = "uint8"}) { return }')


def test_spare_bits_of_a_scalar_are_ignored():
    lib = ct.compile("""
    func.func @f(%x: i4) -> i32 {
      %wide = arith.extsi %x : i4 to i32
      return %wide : i32
    }""")
    assert lib.f((-np.array([3], ct.int4))[0]) == lib.f(-3) == -3


def test_vectors_need_only_numpys_alignment():
    kind = "memref<?xvector<8xf32>>"
    lib = ct.compile(f"""
    func.func @double(%m: {kind}, %i: index) {{
      %x = memref.load %m[%i] : {kind}
      %y = arith.addf %x, %x : vector<8xf32>
      memref.store %y, %m[%i] : {kind}
      return
    }}""")
    for start in range(3):
        data = np.ones(20, np.float32)[start : start + 16].reshape(2, 8)
        lib.double(data, 1)
        assert data.sum(axis=1).tolist() == [8, 16]


def test_a_registered_dtype_crosses_after_its_lowering(run_python):
    run_python("""
    import numpy as np
    from mlir import ir
    import castir as ct

    class Money(ct.Dialect, name="money"): ...
    class Cents(Money.Type, name="cents"): ...

    cents = np.dtype([("cents", "i4")])
    ct.register_dtype(cents, Cents.get)

    @ct.TypeConversion
    def lower(kind):
        return ct.int32 if isinstance(kind, Cents) else None

    Money.lowering(lower)
    lib = ct.compile('''
    func.func @f(%x: !money.cents, %t: tensor<?x!money.cents>) -> (!money.cents, tensor<?x!money.cents>) {
      return %x, %t : !money.cents, tensor<?x!money.cents>
    }''')
    data = np.array([(5,), (7,)], cents)
    one, both = lib.f(data[1], data)
    assert one == data[1] and both.dtype == cents and (both == data).all()
    """)


@pytest.mark.parametrize("ranked", [True, False])
@pytest.mark.parametrize("name", [name for name in NAMES if name != "float32x3"])
def test_descriptors_round_trip(name, ranked):
    data = sample(name)[::-2]
    back = ct.from_descriptor(ct.to_descriptor(data, name, ranked=ranked))
    assert back.dtype == data.dtype and back.tobytes() == data.tobytes()
    assert np.shares_memory(back, data)


def test_descriptors_agree_with_upstreams():
    data = np.arange(24, dtype=np.float32).reshape(2, 3, 4)[:, ::2].T
    ours, theirs = ct.to_descriptor(data), runtime.get_ranked_memref_descriptor(data)
    assert bytes(ours) == bytes(theirs)
    for descriptor in (theirs, ctypes.pointer(runtime.get_unranked_memref_descriptor(data))):
        assert (ct.from_descriptor(descriptor, "float32") == data).all()


def test_descriptors_refuse_what_they_cannot_say():
    with pytest.raises(ValueError, match="whole elements"):
        ct.to_descriptor(np.zeros(3, "c8,f4")["f0"])
    with pytest.raises(ValueError, match="byte order"):
        ct.to_descriptor(np.zeros(3, ">f4"))
    with pytest.raises(TypeError, match="not int32"):
        ct.to_descriptor(np.zeros(3, "f4"), "int32")
    with pytest.raises(TypeError, match="another size"):
        ct.from_descriptor(ct.to_descriptor(np.zeros(3, "i1")), "float64")
    with pytest.raises(ValueError, match="not filled in"):
        ct.from_descriptor(runtime.UnrankedMemRefDescriptor(), "float32")
    assert not ct.from_descriptor(ct.to_descriptor(b"abc")).flags.writeable
