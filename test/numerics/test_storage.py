"""Bool, sub-byte and castir elements in memory, laid out as NumPy has them."""

import numpy as np
import pytest

import castir as ct


@pytest.mark.parametrize(
    ("name", "raw", "expected"),
    [
        ("bool", [0, 1, 2, 255], [0, 1, 1, 1]),
        ("uint1", [0, 1, 2, 255], [0, 1, 0, 1]),
        ("int2", [0, 1, 0xFE, 0x13], [0, 1, 2, 3]),
        ("int4", [0, 0x71, 0xFE, 0x13], [0, 1, 14, 3]),
        ("float6_e2m3fn", [0, 0x41, 0xFE, 0x13], [0, 1, 0x3E, 0x13]),
    ],
)
@pytest.mark.parametrize("style", ["scalar", "vector", "transfer", "masked", "linalg"])
def test_loads_drop_the_upper_bits(name, raw, expected, style):
    d = ct.dtype(name)
    element = d.mlir_name
    memref, vector = f"memref<4x{element}>", f"vector<4x{element}>"
    body = {
        "scalar": f"""affine.for %i = 0 to 4 {{
            %x = affine.load %a[%i] : {memref}
            memref.store %x, %b[%i] : {memref} }}""",
        "vector": f"""%x = vector.load %a[%c0] : {memref}, {vector}
            vector.store %x, %b[%c0] : {memref}, {vector}""",
        "transfer": f"""%pad = ub.poison : {element}
            %x = vector.transfer_read %a[%c0], %pad : {memref}, {vector}
            vector.transfer_write %x, %b[%c0] : {vector}, {memref}""",
        "masked": f"""%other = ub.poison : {vector}
            %all = vector.constant_mask [4] : vector<4xi1>
            %x = vector.maskedload %a[%c0], %all, %other
              : {memref}, vector<4xi1>, {vector} into {vector}
            vector.maskedstore %b[%c0], %all, %x : {memref}, vector<4xi1>, {vector}""",
        "linalg": f"linalg.transpose ins(%a : {memref}) outs(%b : {memref}) permutation = [0]",
    }[style]
    text = f"""func.func @run(%a: {memref}, %b: {memref}) {{
        %c0 = arith.constant 0 : index
        {body}
        return }}"""
    out = np.zeros(4, d.numpy)
    ct.compile(text, opt_level=0).run(np.array(raw, np.uint8).view(d.numpy), out)
    assert out.view(np.uint8).tolist() == expected


def test_constants_and_buffers_that_bufferization_makes():
    library = ct.compile("""
      func.func @run(%x: tensor<9xi4>) -> (tensor<9xi1>, tensor<9xi4>, tensor<9xi1>) {
        %all = arith.constant dense<true> : tensor<9xi1>
        %steps = arith.constant dense<[-8, -7, -1, 0, 1, 2, 3, 6, 7]> : tensor<9xi4>
        %sum = arith.addi %x, %steps : tensor<9xi4>
        %less = arith.cmpi slt, %sum, %x : tensor<9xi4>
        return %all, %sum, %less : tensor<9xi1>, tensor<9xi4>, tensor<9xi1>
      }""")
    x, steps = np.ones(9, ct.int4), np.array([-8, -7, -1, 0, 1, 2, 3, 6, 7], ct.int4)
    for got, expected in zip(library.run(x), [[True] * 9, x + steps, x + steps < x], strict=True):
        np.testing.assert_equal(got, expected)


@pytest.mark.parametrize("name", ["mxfp4", "float6_e2m3fnx4", "int4x2", "float32x3"])
def test_views_of_elements_of_several_bytes(name):
    d = ct.dtype(name)
    e = d.mlir_name
    strided = f"memref<2x2x{e}, strided<[4, 2], offset: ?>>"
    turned = f"memref<2x2x{e}, strided<[2, 4], offset: ?>>"
    library = ct.compile(f"""
      func.func @run(%a: memref<12x{e}>, %row: index) -> (memref<4x{e}>, {e}, index, index) {{
        %c1 = arith.constant 1 : index
        %grid = memref.expand_shape %a [[0, 1]] output_shape [3, 4]
          : memref<12x{e}> into memref<3x4x{e}>
        %part = memref.subview %grid[%row, 1] [2, 2] [1, 2] : memref<3x4x{e}> to {strided}
        %turned = memref.transpose %part (i, j) -> (j, i) : {strided} to {turned}
        %copy = memref.alloc() : memref<2x2x{e}>
        linalg.copy ins(%turned : {turned}) outs(%copy : memref<2x2x{e}>)
        %flat = memref.collapse_shape %copy [[0, 1]] : memref<2x2x{e}> into memref<4x{e}>
        %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %part
          : {strided} -> memref<{e}>, index, index, index, index, index
        %again = memref.reinterpret_cast %base
          to offset: [%offset], sizes: [2], strides: [%strides#0]
          : memref<{e}> to memref<2x{e}, strided<[?], offset: ?>>
        %one = memref.load %again[%c1] : memref<2x{e}, strided<[?], offset: ?>>
        %unranked = memref.cast %grid : memref<3x4x{e}> to memref<*x{e}>
        %rank = memref.rank %unranked : memref<*x{e}>
        return %flat, %one, %offset, %rank : memref<4x{e}>, {e}, index, index
      }}""")
    a = np.frombuffer(np.random.default_rng(0).bytes(12 * d.itemsize), d.numpy).copy()
    flat, one, offset, rank = library.run(a, 1)
    assert (flat.tobytes(), one.tobytes()) == (a[[5, 9, 7, 11]].tobytes(), a[9].tobytes())
    assert (offset, rank) == (5, 2)


@pytest.mark.parametrize("name", ["mxfp6_e3m2", "int4x2", "float8_e5m3fnu", "int4", "bool"])
def test_resources_keep_their_bytes(name):
    d = ct.dtype(name)
    data = np.frombuffer(bytes(n % 2 for n in range(6 * d.itemsize)), d.numpy).reshape(2, 3)
    with ct.Builder() as builder, builder.function("run"):
        ct.ret(ct.constant(data, resource="weights"))
    got = ct.compile(builder.module).run()
    assert (got.dtype, got.shape, got.tobytes()) == (data.dtype, data.shape, data.tobytes())


def test_reshape_and_realloc_of_elements_of_several_bytes():
    library = ct.compile("""
      !e = !castir.packed<4 x f6E2M3FN>
      func.func @run(%a: memref<4x!e>, %shape: memref<2xindex>) -> !e {
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %copy = memref.alloc() : memref<4x!e>
        memref.copy %a, %copy : memref<4x!e> to memref<4x!e>
        %longer = memref.realloc %copy : memref<4x!e> to memref<6x!e>
        %grid = memref.reshape %longer(%shape) : (memref<6x!e>, memref<2xindex>) -> memref<?x?x!e>
        %0 = memref.load %grid[%c1, %c0] : memref<?x?x!e>
        return %0 : !e
      }""")
    a = np.frombuffer(bytes(range(12)), ct.dtype("float6_e2m3fnx4").numpy)
    assert library.run(a, np.array([2, 3])).tobytes() == bytes([9, 10, 11])
