"""Upstream's own ops on small floats, in modules that castir did not build."""

import numpy as np
import pytest

import castir as ct
from castir.dtypes import SCALARS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SMALL = [d for d in SCALARS if d.is_floating_point and d.bits < 32 and d.mlir_name[0] != "!"]
OPS = {
    "arith.addf %a, %b": np.add,
    "arith.subf %a, %b": np.subtract,
    "arith.mulf %a, %b": np.multiply,
    "arith.divf %a, %b": np.divide,
    "math.sqrt %a": lambda a, b: np.sqrt(a),
}


def values(array):
    return array.astype(np.float64)


@pytest.mark.parametrize("d", SMALL)
def test_each_op_rounds_as_ml_dtypes_does(d):
    tensor = f"tensor<?x{d.mlir_name}>"
    body = "\n".join(f"%{n} = {op} : {tensor}" for n, op in enumerate(OPS))
    results = ", ".join([tensor] * len(OPS))
    library = ct.compile(f"""
      func.func @run(%a: {tensor}, %b: {tensor}) -> ({results}, tensor<?xi1>) {{
        {body}
        %less = arith.cmpf olt, %a, %b : {tensor}
        return %0, %1, %2, %3, %4, %less : {results}, tensor<?xi1>
      }}""")
    patterns = np.random.default_rng(0).integers(1 << d.bits, size=(2, 20_000))
    a, b = patterns.astype(f"u{d.itemsize}").view(d.numpy)
    for got, ufunc in zip(library.run(a, b), [*OPS.values(), np.less], strict=True):
        np.testing.assert_equal(values(got), values(ufunc(a, b)))


def test_constants_that_abort_upstreams_folders(run_python):
    run_python("""
        import numpy as np, castir as ct
        library = ct.compile('''
          func.func @run() -> (f4E2M1FN, f4E2M1FN, f8E8M0FNU, f4E2M1FN, tensor<2xf4E2M1FN>) {
            %zero = arith.constant 0.0 : f4E2M1FN
            %0 = arith.divf %zero, %zero : f4E2M1FN
            %nan = arith.constant 0x7FC00000 : f32
            %1 = arith.truncf %nan : f32 to f4E2M1FN
            %one = arith.constant 1.0 : f8E8M0FNU
            %two = arith.constant 2.0 : f8E8M0FNU
            %2 = arith.subf %one, %two : f8E8M0FNU
            %small = arith.constant -0.36 : f32
            %3 = arith.truncf %small : f32 to f4E2M1FN
            %pair = arith.constant dense<[0.0, 3.0]> : tensor<2xf4E2M1FN>
            %4 = arith.divf %pair, %pair : tensor<2xf4E2M1FN>
            return %0, %1, %2, %3, %4 : f4E2M1FN, f4E2M1FN, f8E8M0FNU, f4E2M1FN, tensor<2xf4E2M1FN>
          }''')
        *scalars, pair = library.run()
        np.testing.assert_equal(np.abs([float(x) for x in scalars[:3]]), [0, 0, np.nan])
        assert scalars[3] == -0.5 and pair.tolist() == [0, 1]
    """)


@pytest.mark.parametrize("d", [ct.bfloat16, ct.float8_e4m3fn])
def test_a_named_matmul_rounds_after_each_op(d):
    tensor = f"tensor<3x3x{d.mlir_name}>"
    library = ct.compile(f"""
      func.func @run(%a: {tensor}, %b: {tensor}) -> {tensor} {{
        %zero = arith.constant 0.0 : {d.mlir_name}
        %empty = tensor.empty() : {tensor}
        %init = linalg.fill ins(%zero : {d.mlir_name}) outs(%empty : {tensor}) -> {tensor}
        %c = linalg.matmul ins(%a, %b : {tensor}, {tensor}) outs(%init : {tensor}) -> {tensor}
        return %c : {tensor}
      }}""")
    a, b = np.random.default_rng(0).normal(size=(2, 3, 3)).astype(d.numpy)
    expected = a[:, :1] * b[0] + a[:, 1:2] * b[1] + a[:, 2:] * b[2]
    np.testing.assert_equal(values(library.run(a, b)), values(expected))


def test_reductions_vectors_control_flow_and_globals():
    library = ct.compile("""
      memref.global "private" constant @table : memref<4xf6E2M3FN> = dense<[0.5, 1.0, 1.5, -7.5]>
      func.func private @half(%x: bf16) -> bf16 {
        %half = arith.constant 0.5 : bf16
        %0 = arith.mulf %x, %half : bf16
        return %0 : bf16
      }
      func.func @run(%t: tensor<4xbf16>, %n: index) -> (tensor<bf16>, f6E2M3FN, bf16, f16) {
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %init = arith.constant dense<0.0> : tensor<bf16>
        %sum = linalg.reduce { arith.addf } ins(%t : tensor<4xbf16>) outs(%init : tensor<bf16>)
          dimensions = [0]
        %table = memref.get_global @table : memref<4xf6E2M3FN>
        %v = vector.load %table[%c0] : memref<4xf6E2M3FN>, vector<4xf6E2M3FN>
        %least = vector.reduction <minimumf>, %v : vector<4xf6E2M3FN> into f6E2M3FN
        %first = tensor.extract %t[%c0] : tensor<4xbf16>
        %halved = scf.for %i = %c0 to %n step %c1 iter_args(%x = %first) -> bf16 {
          %next = func.call @half(%x) : (bf16) -> bf16
          scf.yield %next : bf16
        }
        %near_tie = arith.constant 1.00048828126 : f64
        %once = arith.truncf %near_tie : f64 to f16
        return %sum, %least, %halved, %once : tensor<bf16>, f6E2M3FN, bf16, f16
      }""")
    got = library.run(np.array([256, 1, 1, 4], ct.bfloat16), 3)
    assert [float(x) for x in got] == [260, -7.5, 32, 1 + 2**-10]


@pytest.mark.parametrize("d", [ct.complex32, ct.bcomplex32])
def test_small_complex_numbers(d):
    name, part = d.mlir_name, d.component.mlir_name
    library = ct.compile(f"""
      func.func @run(%z: {name}) -> ({name}, {part}) {{
        %c = complex.constant [0.5 : {part}, -2.0 : {part}] : {name}
        %0 = complex.mul %z, %c : {name}
        %1 = complex.im %0 : {name}
        return %0, %1 : {name}, {part}
      }}""")
    product, imaginary = library.run(d.numpy.type(3 + 1j))
    assert (complex(product), float(imaginary)) == (3.5 - 5.5j, -5.5)


def test_float_to_integer_is_never_poison():
    library = ct.compile("""
      func.func @run(%x: f32) -> (i8, i32, i1) {
        %0 = arith.fptoui %x : f32 to i8
        %huge = arith.constant 1.0e30 : f32
        %1 = arith.fptosi %huge : f32 to i32
        %2 = arith.cmpi eq, %1, %1 : i32
        return %0, %1, %2 : i8, i32, i1
      }""")
    assert library.run(-1.0) == (-1, -(2**31), True)


def test_scaling_ops_use_the_exponent_of_their_scale():
    library = ct.compile("""
      func.func @run(%x: f32, %scale: f32) -> (f4E2M1FN, f32) {
        %0 = arith.scaling_truncf %x, %scale : f32, f32 to f4E2M1FN
        %1 = arith.scaling_extf %0, %scale : f4E2M1FN, f32 to f32
        return %0, %1 : f4E2M1FN, f32
      }""")
    assert [float(x) for x in library.run(25.0, 15.0)] == [3, 24]


def test_a_callback_takes_and_gives_halves():
    text = """
      func.func private @outside(f16, bf16) -> bf16
      func.func @run(%x: f16, %y: bf16) -> bf16 {
        %0 = func.call @outside(%x, %y) : (f16, bf16) -> bf16
        return %0 : bf16
      }"""
    library = ct.compile(text, callbacks={"outside": lambda x, y: float(x) - float(y)})
    assert library.run(1.5, 4.0) == -2.5


def test_masks_atomics_affine_reductions_and_sparse_constants():
    library = ct.compile("""
      func.func @run(%x: memref<4xbf16>) -> (bf16, bf16, bf16) {
        %c0 = arith.constant 0 : index
        %v = vector.load %x[%c0] : memref<4xbf16>, vector<4xbf16>
        %three = vector.constant_mask [3] : vector<4xi1>
        %0 = vector.mask %three { vector.reduction <add>, %v : vector<4xbf16> into bf16 }
          : vector<4xi1> -> bf16
        %1 = affine.parallel (%i) = (0) to (4) reduce ("mulf") -> bf16 {
          %element = affine.load %x[%i] : memref<4xbf16>
          affine.yield %element : bf16
        }
        %sparse = arith.constant sparse<[[0]], [2.5]> : tensor<3xbf16>
        %step = tensor.extract %sparse[%c0] : tensor<3xbf16>
        %2 = memref.atomic_rmw addf %step, %x[%c0] : (bf16, memref<4xbf16>) -> bf16
        return %0, %1, %2 : bf16, bf16, bf16
      }""")
    x = np.array([1, 2, 3, 4], ct.bfloat16)
    assert library.run(x) == (6, 24, 1)
    assert x.tolist() == [3.5, 2, 3, 4]
