"""Each op that can reach outside an array runs at its limits, and raises just past them."""
# ruff: noqa: E501

import re

import numpy as np
import pytest

import castir as ct

MIN, MAX = -(2**63), 2**63 - 1
ARGUMENTS = (
    "%m: memref<?xf32>, %g: memref<?x?xf32>, %t: tensor<?xf32>, %u: tensor<?x?xf32>, "
    "%a: index, %b: index, %c: index"
)
PRELUDE = """
  %0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  %ones = vector.broadcast %one : f32 to vector<4xf32>
  %odd = arith.constant dense<[false, true, false, false]> : vector<4xi1>
  %first = vector.create_mask %b : vector<4xi1>
  %hops = arith.constant dense<[100, 3, -100, 0]> : vector<4xi32>
"""
ANY = "strided<[?], offset: ?>"
UNIT = "strided<[1], offset: ?>"
M, G, T, U, V = (
    "memref<?xf32>",
    "memref<?x?xf32>",
    "tensor<?xf32>",
    "tensor<?x?xf32>",
    "vector<4xf32>",
)
MASKED = f"{M}, vector<4xi1>, {V}"
EMPTY_A = f"%e = tensor.empty(%a) : {T}\n"

# The arrays have shapes (8,) and (3, 5). Each row: the ops, the error, and values of (a, b, c)
# that pass and that fail.
# fmt: off
CASES = {
    "load": (f"memref.load %g[%a, %b] : {G}", IndexError, [(0, 0), (2, 4)], [(3, 0), (0, 5), (-1, 0), (0, MIN)]),
    "store": (f"memref.store %one, %m[%a] : {M}", IndexError, [(7,)], [(8,), (-1,)]),
    "atomic": (f"memref.atomic_rmw addf %one, %m[%a] : (f32, {M}) -> f32", IndexError, [(7,)], [(8,)]),
    "affine_load": (f"affine.load %m[symbol(%a) * 2 + 1] : {M}", IndexError, [(3,)], [(4,), (-1,)]),
    "affine_loop": (f"affine.for %i = 0 to %a {{ affine.store %one, %m[%i] : {M} }}", IndexError, [(8,), (-1,)], [(9,)]),
    "affine_vector": (f"affine.vector_load %m[symbol(%a)] : {M}, {V}", IndexError, [(4,)], [(5,)]),
    "extract": (f"tensor.extract %u[%a, %b] : {U}", IndexError, [(2, 4)], [(3, 4), (2, -1)]),
    "insert": (f"tensor.insert %one into %t[%a] : {T}", IndexError, [(7,)], [(8,)]),
    "dim": (f"memref.dim %g, %a : {G}", IndexError, [(1,)], [(2,), (-1,)]),
    "unranked_dim": (f"%x = memref.cast %g : {G} to memref<*xf32>\nmemref.dim %x, %a : memref<*xf32>", IndexError, [(1,)], [(2,)]),
    "subview": (f"memref.subview %m[%a][%b][1] : {M} to memref<?xf32, {UNIT}>", IndexError, [(0, 8), (8, 0), (7, 1)], [(1, 8), (-1, 1), (0, -1), (MAX, 2), (2, MAX)]),
    "strided": (f"memref.subview %m[%a][%b][%c] : {M} to memref<?xf32, {ANY}>", IndexError, [(7, 8, -1), (1, 4, 2), (-1, 0, -1), (3, 1, MAX), (3, 99, 0)], [(6, 8, -1), (2, 4, 2), (0, 5, 2**62), (8, 2, -1)]),
    "row": (f"%r = memref.subview %g[%a, 0][1, %b][1, 1] : {G} to memref<?xf32, {UNIT}>\nmemref.load %r[%c] : memref<?xf32, {UNIT}>", IndexError, [(2, 5, 4)], [(3, 5, 0), (0, 6, 0), (0, 2, 2)]),
    "extract_slice": (f"tensor.extract_slice %t[%a][%b][1] : {T} to {T}", IndexError, [(2, 6)], [(2, 7)]),
    "insert_slice": (f"tensor.insert_slice %t into %u[%a, 0][1, %b][1, 1] : {T} into {U}", (IndexError, ValueError), [], [(0, 5), (0, 8)]),
    "insert_part": (EMPTY_A + f"tensor.insert_slice %e into %t[%b][%c][1] : {T} into {T}", (IndexError, ValueError), [(3, 5, 3)], [(3, 6, 3), (4, 0, 3)]),
    "vector_load": (f"vector.load %g[%a, %b] : {G}, {V}", IndexError, [(2, 1)], [(2, 2), (3, 0), (0, -1), (0, MAX)]),
    "vector_store": (f"vector.store %ones, %m[%a] : {M}, {V}", IndexError, [(4,)], [(5,)]),
    "masked_load": (f"vector.maskedload %m[%a], %first, %ones : {MASKED} into {V}", IndexError, [(6, 2), (4, 9), (99, 0)], [(6, 3), (5, 9), (-1, 1)]),
    "masked_store": (f"vector.maskedstore %m[%a], %odd, %ones : {MASKED}", IndexError, [(6,), (-1,)], [(7,), (-2,)]),
    "masked_row": (f"vector.maskedstore %g[%a, %b], %odd, %ones : {G}, vector<4xi1>, {V}", IndexError, [(2, 3)], [(3, 0), (2, 4)]),
    "compress": (f"vector.compressstore %m[%a], %odd, %ones : {MASKED}", IndexError, [(7,)], [(8,), (-1,)]),
    "gather": (f"vector.gather %m[%a][%hops], %odd, %ones : {M}, vector<4xi32>, vector<4xi1>, {V} into {V}", IndexError, [(4,), (-3,)], [(5,), (-4,)]),
    "scatter": (f"vector.scatter %m[%a][%hops], %first, %ones : {M}, vector<4xi32>, vector<4xi1>, {V}", IndexError, [(0, 0), (-100, 1)], [(0, 1), (-100, 2)]),
    "padded_read": (f"vector.transfer_read %g[%a, %b], %one : {G}, {V}", IndexError, [(2, 4), (0, 9)], [(3, 0), (0, -1)]),
    "column_read": (f"vector.transfer_read %u[%a, %b], %one {{in_bounds = [true], permutation_map = affine_map<(i, j) -> (i)>}} : {U}, vector<2xf32>", IndexError, [(1, 4)], [(2, 0), (0, 5)]),
    "masked_write": (f"vector.mask %first {{ vector.transfer_write %ones, %m[%a] {{in_bounds = [true]}} : {V}, {M} }} : vector<4xi1>", IndexError, [(6, 2)], [(6, 3)]),
    "lane": (f"vector.extract %ones[%a] : f32 from {V}", IndexError, [(3,)], [(4,), (-1,)]),
    "set_lane": (f"vector.insert %one, %ones[%a] : f32 into {V}", IndexError, [(3,)], [(4,)]),
    "alloc": (f"memref.alloc(%a) : {M}", ValueError, [(0,)], [(-1,)]),
    "alloca": (f"memref.alloca(%a) : {M}", ValueError, [(1,)], [(-1,)]),
    "empty": (EMPTY_A, ValueError, [(0,)], [(MIN,)]),
    "cast": (EMPTY_A + f"tensor.cast %e : {T} to tensor<4xf32>", ValueError, [(4,)], [(3,), (5,)]),
    "cast_layout": (f"%x = memref.subview %m[%a][%b][%c] : {M} to memref<?xf32, {ANY}>\nmemref.cast %x : memref<?xf32, {ANY}> to {M}", ValueError, [(0, 3, 1), (0, 1, 2)], [(0, 3, 2), (1, 3, 1)]),
    "copy": (f"%x = memref.alloc(%a) : {M}\nmemref.copy %m, %x : {M} to {M}", ValueError, [(8,)], [(7,), (9,)]),
    "expand": (f"tensor.expand_shape %t [[0, 1]] output_shape [%a, %b] : {T} into {U}", ValueError, [(2, 4)], [(3, 3), (-2, -4), (2**62 + 2, 4)]),
    "collapse": (f"%x = memref.subview %g[0, 0][%a, %b][1, 1] : {G} to memref<?x?xf32, strided<[?, 1]>>\nmemref.collapse_shape %x [[0, 1]] : memref<?x?xf32, strided<[?, 1]>> into memref<?xf32, strided<[?]>>", ValueError, [(2, 5), (1, 3)], [(2, 4)]),
    "reshape": (f"%s = tensor.from_elements %a, %b : tensor<2xindex>\ntensor.reshape %t(%s) : ({T}, tensor<2xindex>) -> {U}", ValueError, [(4, 2)], [(4, 3)]),
    "concat": (f"%e = tensor.empty(%a, %b) : {U}\ntensor.concat dim(0) %u, %e : ({U}, {U}) -> {U}", ValueError, [(1, 5)], [(3, 4)]),
    "pad": (f"tensor.pad %t low[%a] high[%b] {{ ^bb0(%i: index): tensor.yield %one : f32 }} : {T} to tensor<10xf32>", ValueError, [(0, 2)], [(1, 2), (-1, 3)]),
    "view": (f"%x = memref.alloc() : memref<16xi8>\nmemref.view %x[%a][%b] : memref<16xi8> to {M}", IndexError, [(4, 3)], [(4, 4), (-4, 1), (0, 2**62)]),
    "reinterpret": (f"memref.reinterpret_cast %g to offset: [%a], sizes: [%b], strides: [%c] : {G} to memref<?xf32, {ANY}>", IndexError, [(0, 15, 1), (14, 3, -7)], [(1, 15, 1), (13, 3, -7)]),
    "linalg": (EMPTY_A + f"linalg.add ins(%t, %t : {T}, {T}) outs(%e : {T}) -> {T}", ValueError, [(8,)], [(7,), (9,), (1,)]),
    "elementwise": (EMPTY_A + f"arith.addf %t, %e : {T}", ValueError, [(8,)], [(9,)]),
    "matvec": (f"%x = memref.alloc(%a) : {M}\n%y = memref.alloc(%b) : {M}\nlinalg.matvec ins(%g, %x : {G}, {M}) outs(%y : {M})", ValueError, [(5, 3)], [(4, 3), (5, 4)]),
    "convolution": (f"%x = memref.alloc(%a) : {M}\n%y = memref.alloc(%b) : {M}\nlinalg.conv_1d ins(%m, %x : {M}, {M}) outs(%y : {M})", ValueError, [(3, 6), (0, 99)], [(3, 7)]),
    "step": ("scf.for %i = %0 to %a step %b {}", ValueError, [(4, 1)], [(4, 0), (4, -1)]),
    "narrowed": ('arith.index_cast %a {castir.checked = "uint8"} : index to i8', OverflowError, [(0,), (255,)], [(256,), (-1,)]),
    "narrowed_signed": ('arith.index_cast %a {castir.checked = "int32"} : index to i32', OverflowError, [(-(2**31),)], [(2**31,)]),
}
# fmt: on


@pytest.fixture(scope="module")
def library():
    functions = (
        f"func.func @{name}({ARGUMENTS}) {{{PRELUDE}{ops}\nreturn }}"
        for name, (ops, *_) in CASES.items()
    )
    return ct.compile("\n".join(functions))


@pytest.mark.parametrize("name", CASES)
def test_limits(library, name):
    _, error, good, bad = CASES[name]

    def call(numbers):
        line, grid = np.zeros(8, np.float32), np.zeros((3, 5), np.float32)
        library[name](line, grid, line.copy(), grid.copy(), *(*numbers, 0, 0, 0)[:3])

    for numbers in good:
        call(numbers)
    for numbers in bad:
        with pytest.raises(error):
            call(numbers)


NAMED = """
func.func @f(%x: memref<?xf32> {castir.dims = ["N"]} loc("x"),
             %y: memref<?x?xf32> {castir.dims = ["", "N"]} loc("y"), %i: index) -> f32 {
  %v = memref.load %x[%i] : memref<?xf32> loc("kernel.py":7:1)
  return %v : f32
}"""


def test_messages_name_the_arguments_and_the_line():
    f, x = ct.compile(NAMED).f, np.arange(3, dtype=np.float32)
    assert f(x, np.zeros((9, 3), np.float32), 2) == 2
    with pytest.raises(ValueError, match="axis 0 of x and axis 1 of y must have the same size, N"):
        f(x, np.zeros((3, 4), np.float32), 0)
    with pytest.raises(IndexError, match=re.compile(r"axis 0 of x")) as caught:
        f(x, np.zeros((9, 3), np.float32), 3)
    assert "kernel.py" in str(caught.value) + str(caught.traceback[-1])


def test_opting_out():
    whole, grid = np.arange(8, dtype=np.float32), np.zeros((1, 3), np.float32)
    assert ct.compile(NAMED, boundscheck=False).f(whole[:3], grid, 5) == 5
    marked = NAMED.replace("%x[%i]", "%x[%i] {castir.unchecked}")
    assert ct.compile(marked).f(whole[:3], grid, 5) == 5


def test_mismatch_is_found_although_fusion_removes_the_tensor():
    f = ct.compile(f"""
    func.func @f(%x: {T}, %y: {T}) -> {T} {{
      %n = arith.negf %x : {T}
      %s = arith.addf %y, %n : {T}
      return %s : {T}
    }}""").f
    with pytest.raises(ValueError, match="shapes do not match"):
        f(np.ones(3, np.float32), np.ones(4, np.float32))


def test_rank_of_a_cast():
    cast = f"memref.cast %x : memref<*xf32> to {M}\nreturn }}"
    f = ct.compile(f"func.func @f(%x: memref<*xf32>) {{ {cast}").f
    f(np.zeros(3, np.float32))
    with pytest.raises(ValueError, match="rank differs"):
        f(np.zeros((3, 1), np.float32))
    with pytest.raises(ct.CompileError, match="rank differs"):
        ct.compile(f"func.func @f(%g: {G}) {{ %x = memref.cast %g : {G} to memref<*xf32> {cast}")
