"""What `ct.compile` takes, its options, and the dialects that it lowers."""

# ruff: noqa: E501 (an op of MLIR reads best on one line)

import io
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from mlir import ir

import castir as ct

MAD = """func.func @mad(%a: f64, %b: f64, %c: f64) -> f64 {
  %p = arith.mulf %a, %b : f64
  %s = arith.addf %p, %c : f64
  return %s : f64
}
"""


def test_every_kind_of_source(tmp_path):
    with ir.Context():
        module = ir.Module.parse(MAD)
    before, stream = str(module), io.BytesIO()
    module.operation.write_bytecode(stream)
    untidy = "\ufeff" + MAD.replace("\n", "\r\n\r\n").replace("  ", "\t")
    (tmp_path / "text.mlir").write_bytes(untidy.encode())
    (tmp_path / "code").write_bytes(stream.getvalue())
    sources = [module, module.operation, module.body.operations[0], MAD, MAD.encode(), untidy]
    sources += [stream.getvalue(), tmp_path / "code", str(tmp_path / "text.mlir")]
    for source in sources:
        assert ct.compile(source).mad(2, 3, 4) == 10
    assert str(module) == before


@pytest.mark.parametrize(
    ("source", "options", "error", "message"),
    [
        (3, {}, TypeError, "got int"),
        ("missing.mlir", {}, FileNotFoundError, "missing.mlir"),
        (b"\xff\xfe", {}, ValueError, "utf-8"),
        (b"ML\xefRjunk", {}, ct.CompileError, "not valid"),
        (MAD.replace("%p, %c", "%p, %d"), {}, ct.CompileError, "<mlir>:3:23: error: .*undeclared"),
        pytest.param("module {" * 20_000 + "}" * 20_000, {}, ct.CompileError, "deep", id="deep"),
        ("func.func @f(%v: vector<[4]xf32>) { return }", {}, ct.CompileError, "scalable"),
        ('func.func @f(%m: memref<2xf32, "far">) { return }', {}, ct.CompileError, "memory space"),
        (
            "func.func @f(%m: memref<2x2xf32, affine_map<(i, j) -> (j, i)>>) { return }",
            {},
            ct.CompileError,
            "strides",
        ),
        (MAD, {"opt_level": 4}, ValueError, "opt_level"),
        (MAD, {"passes": {"lvm": []}}, ValueError, "no stage 'lvm'"),
        (MAD, {"passes": ["no-such"]}, ValueError, "no-such"),
        (MAD, {"callbacks": {"f": 1}}, TypeError, "callbacks"),
        (
            "memref.global @g : memref<3000000000xi8> = uninitialized",
            {},
            ct.CompileError,
            "globals",
        ),
    ],
)
def test_bad_input(source, options, error, message):
    with pytest.raises(error, match=message):
        ct.compile(source, **options)


def test_a_failure_gives_the_line_and_a_command():
    text = "func.func @f() -> index {\n  %i = gpu.lane_id\n  return %i : index\n}"
    with pytest.raises(ct.CompileError, match=r"<mlir>:2:8: .*gpu.lane_id") as caught:
        ct.compile(text)
    tool, *words = shlex.split(re.search("castir-opt .*", str(caught.value))[0])
    done = subprocess.run([Path(sys.executable).with_name(tool), *words], capture_output=True)
    Path(words[0]).unlink()
    assert done.returncode == 1 and b"gpu.lane_id" in done.stderr


def test_the_library():
    odd = 'func.func @"a \\22b\\22\\0A\\00é"() { return }\nfunc.func private @hidden() { return }'
    lib = ct.compile(MAD + MAD.replace("mad", "stages") + odd)
    assert list(lib) == ["mad", "stages", 'a "b"\n\0é'] and "mad" in lib and "mad" in dir(lib)
    assert lib['a "b"\n\0é']() is None and lib.stages(1, 2, 3) == 5
    with pytest.raises(KeyError, match=r"hidden.*mad"):
        lib["hidden"]
    assert list(ct.compile("module {}")) == []


def test_listings():
    lib = ct.compile(MAD)
    assert "arith.mulf" in lib.stages["input"] and "llvm.fmul" in lib.stages["llvm"]
    assert "fmul double" in lib.llvm_ir and "mul" in lib.assembly


def test_passes_may_be_added_and_replaced():
    def subtract(module):
        add = module.regions[0].blocks[0].operations[0].regions[0].blocks[0].operations[1]
        ip = ir.InsertionPoint(add)
        new = ir.Operation.create("arith.subf", [add.result.type], add.operands, ip=ip)
        add.result.replace_all_uses_with(new.result)

    for options in (
        {"passes": [subtract]},
        {"passes": {"memory": subtract}},
        {"pipeline": subtract},
    ):
        assert ct.compile(MAD, **options).mad(2, 3, 4) == 2
    assert ct.compile(MAD, pipeline="convert-to-llvm").mad(2, 3, 4) == 10
    assert ct.compile(MAD, passes="convert-to-llvm").mad(2, 3, 4) == 10
    with pytest.raises(TypeError, match="the passes left it"):
        pipeline = "convert-func-to-llvm{index-bitwidth=32}"
        ct.compile("func.func @f(%i: index) { return }", pipeline=pipeline).f(1)


def test_a_pipeline_of_upstreams_alone_keeps_the_promises():
    passes = "one-shot-bufferize{bufferize-function-boundaries},convert-to-llvm"
    lib = ct.compile(
        """func.func @f(%t: tensor<2xf32>, %x: f32, %i: index) -> tensor<2xf32> {
          %u = tensor.insert %x into %t[%i] : tensor<2xf32>
          return %u : tensor<2xf32>
        }""",
        pipeline=[passes, "reconcile-unrealized-casts"],
    )
    data = np.zeros(2, np.float32)
    result = lib.f(data, 5, 1)
    assert result.tolist() == [0, 5] and result.flags.writeable and not data.any()


def test_only_fastmath_contracts():
    a, b = 1 + 2.0**-30, 1 - 2.0**-30
    assert ct.compile(MAD).mad(a, b, -1) == a * b - 1 == 0
    assert "contract" in ct.compile(MAD, fastmath=True).llvm_ir


MATHS = {
    **{
        name: getattr(np, name)
        for name in ["exp", "expm1", "exp2", "log", "log1p", "log2", "log10", "sqrt", "cbrt"]
    },
    **{
        name: getattr(np, name)
        for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh", "floor", "ceil", "trunc"]
    },
    **{f"a{name}": getattr(np, f"arc{name}") for name in ["sin", "cos", "tan", "sinh", "tanh"]},
    "roundeven": np.rint,
    "rsqrt": lambda x: x**-0.5,
}


def test_maths_is_exact_and_takes_any_name():
    # Each function is called as the one of the C library that its op becomes.
    lib = ct.compile(
        "".join(
            f"""func.func @{name}(%x: f64, %v: vector<2xf32>) -> (f64, vector<2xf32>) {{
              %y = math.{name} %x : f64
              %w = math.{name} %v : vector<2xf32>
              return %y, %w : f64, vector<2xf32>
            }}"""
            for name in MATHS
        )
    )
    lanes = np.array([1e-20, 0.7], np.float32)
    for name, oracle in MATHS.items():
        scalar, vector = lib[name](1e-20, lanes)
        np.testing.assert_allclose(scalar, oracle(1e-20), rtol=1e-15, err_msg=name)
        np.testing.assert_allclose(vector, oracle(lanes), rtol=5e-7, err_msg=name)


M = "memref<4x4xf32>"
T = "tensor<4x4xf32>"
V = "vector<4x4xf32>"
READ = f"""%v = vector.transfer_read %a[%0, %0], %zero : {M}, {V}"""
WRITE = f"""vector.transfer_write %w, %b[%0, %0] : {V}, {M}"""
TENSOR = f"%t = bufferization.to_tensor %a restrict : {M} to {T}\n%e = tensor.empty() : {T}"
STORE = f"bufferization.materialize_in_destination %u in writable %b : ({T}, {M}) -> ()"
EACH = f"%x = memref.load %a[%i, %j] : {M}\nmemref.store %x, %b[%j, %i] : {M}"
CONTRACTION = """{indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
    affine_map<(i, j, k) -> (i, j)>], iterator_types = ["parallel", "parallel", "reduction"]}"""


def elementwise(body):
    return f"""linalg.map ins(%a : {M}) outs(%b : {M}) (%x: f32, %old: f32) {{
      {body}
      linalg.yield %y : f32
    }}"""


BODIES = {
    "affine": (f"affine.for %i = 0 to 4 {{ affine.for %j = 0 to 4 {{ {EACH} }} }}", np.transpose),
    "affine_parallel": (f"affine.parallel (%i, %j) = (0, 0) to (4, 4) {{ {EACH} }}", np.transpose),
    "forall": (f"scf.forall (%i, %j) in (4, 4) {{ {EACH} }}", np.transpose),
    "parallel": (
        f"scf.parallel (%i, %j) = (%0, %0) to (%4, %4) step (%1, %1) {{ {EACH} }}",
        np.transpose,
    ),
    "scope": (
        f"""memref.alloca_scope {{
          %s = memref.alloca() : {M}
          linalg.transpose ins(%a : {M}) outs(%s : {M}) permutation = [1, 0]
          memref.copy %s, %b : {M} to {M}
        }}""",
        np.transpose,
    ),
    "unranked_copy": (
        f"""%x = memref.cast %a : {M} to memref<*xf32>
        %y = memref.cast %b : {M} to memref<*xf32>
        func.call @copy(%x, %y) : (memref<*xf32>, memref<*xf32>) -> ()""",
        lambda a: a,
    ),
    "realloc": (
        f"""%flat = memref.collapse_shape %a [[0, 1]] : {M} into memref<16xf32>
        %old = bufferization.clone %flat : memref<16xf32> to memref<16xf32>
        %new = memref.realloc %old : memref<16xf32> to memref<32xf32>
        %part = memref.reinterpret_cast %new to offset: [0], sizes: [4, 4], strides: [4, 1]
            : memref<32xf32> to {M}
        memref.copy %part, %b : {M} to {M}
        %true = arith.constant true
        bufferization.dealloc (%new : memref<32xf32>) if (%true)""",
        lambda a: a,
    ),
    "matmul": (f"linalg.matmul ins(%a, %a : {M}, {M}) outs(%b : {M})", lambda a: a @ a),
    "softmax": (
        f"{TENSOR}\n%u = linalg.softmax dimension(1) ins(%t : {T}) outs(%e : {T}) -> {T}\n{STORE}",
        lambda a: np.exp(a) / np.exp(a).sum(1, keepdims=True),
    ),
    "pad": (
        f"""{TENSOR}
        %s = tensor.extract_slice %t[0, 0] [2, 2] [1, 1] : {T} to tensor<2x2xf32>
        %u = tensor.pad %s low[1, 1] high[1, 1] {{
        ^pad(%i: index, %j: index):
          tensor.yield %zero : f32
        }} : tensor<2x2xf32> to {T}
        {STORE}""",
        lambda a: np.pad(a[:2, :2], 1),
    ),
    "pack": (
        f"""{TENSOR}
        %f = tensor.empty() : tensor<2x4x2xf32>
        %p = linalg.pack %t inner_dims_pos = [0] inner_tiles = [2] into %f : {T} -> tensor<2x4x2xf32>
        %u = linalg.unpack %p inner_dims_pos = [0] inner_tiles = [2] into %e : tensor<2x4x2xf32> -> {T}
        {STORE}""",
        lambda a: a,
    ),
    "contract": (
        f"{READ}\n%w = vector.contract {CONTRACTION} %v, %v, %v : {V}, {V} into {V}\n{WRITE}",
        lambda a: a @ a + a,
    ),
    "reduction": (
        f"""{READ}
        %z = vector.broadcast %zero : f32 to vector<4xf32>
        %r = vector.multi_reduction <add>, %v, %z [0] : {V} to vector<4xf32>
        %w = vector.broadcast %r : vector<4xf32> to {V}
        {WRITE}""",
        lambda a: np.tile(a.sum(0), (4, 1)),
    ),
    "scan": (
        f"""{READ}
        %z = vector.broadcast %zero : f32 to vector<4xf32>
        %w, %r = vector.scan <add>, %v, %z {{inclusive = true, reduction_dim = 0}} : {V}, vector<4xf32>
        {WRITE}""",
        lambda a: a.cumsum(0),
    ),
    "edge": (
        f"%w = vector.transfer_read %a[%1, %1], %zero : {M}, {V}\n{WRITE}",
        lambda a: np.pad(a[1:, 1:], (0, 1)),
    ),
    "mask": (
        f"""%m = vector.create_mask %1, %4 : vector<4x4xi1>
        %w = vector.mask %m {{ vector.transfer_read %a[%0, %0], %zero : {M}, {V} }}
            : vector<4x4xi1> -> {V}
        {WRITE}""",
        lambda a: np.pad(a[:1], ((0, 3), (0, 0))),
    ),
    "complex": (
        elementwise("""%c = complex.create %x, %x : complex<f32>
        %d = complex.log1p %c : complex<f32>
        %e = complex.pow %d, %c : complex<f32>
        %y = complex.abs %e : complex<f32>"""),
        lambda a: abs(np.log1p(a + 1j * a) ** (a + 1j * a)),
    ),
    "integers": (
        elementwise("""%i = linalg.index 0 : index
        %j = index.ceildivs %i, %4
        %k = arith.index_cast %j : index to i32
        %p = math.ipowi %k, %k : i32
        %q = arith.floordivsi %k, %p : i32
        %f = math.fpowi %x, %q : f32, i32
        %y = math.clampf %f to [%zero, %x] : f32"""),
        lambda a: np.minimum(a ** np.c_[[0, 1, 1, 1]], a),
    ),
}


@pytest.mark.parametrize("name", BODIES)
def test_dialects(name):
    body, oracle = BODIES[name]
    lib = ct.compile(f"""
    func.func private @copy(%a: memref<*xf32>, %b: memref<*xf32>) {{
      memref.copy %a, %b : memref<*xf32> to memref<*xf32>
      return
    }}
    func.func @f(%a: {M}, %b: {M}) {{
      %0 = arith.constant 0 : index
      %1 = arith.constant 1 : index
      %4 = arith.constant 4 : index
      %zero = arith.constant 0.0 : f32
      {body}
      return
    }}""")
    a, b = np.random.default_rng(0).random((4, 4), np.float32), np.zeros((4, 4), np.float32)
    a.flags.writeable = False
    lib.f(a, b)
    np.testing.assert_allclose(b, oracle(a), rtol=1e-5)


def test_ops_that_upstream_cannot_lower():
    strided = "strided<[?, ?, ?], offset: ?>"
    lib = ct.compile(f"""
    func.func @bits(%t: tensor<?xf32>) -> tensor<?xui32> {{
      %r = tensor.bitcast %t : tensor<?xf32> to tensor<?xui32>
      return %r : tensor<?xui32>
    }}
    func.func @gather(%t: tensor<?x?xf32>, %i: tensor<?x1xi64>) -> (tensor<?x?xf32>, tensor<?x?x1xf32>) {{
      %rows = tensor.gather %t[%i] gather_dims([0]) : (tensor<?x?xf32>, tensor<?x1xi64>) -> tensor<?x?xf32>
      %columns = tensor.gather %t[%i] gather_dims([1]) : (tensor<?x?xf32>, tensor<?x1xi64>) -> tensor<?x?x1xf32>
      return %rows, %columns : tensor<?x?xf32>, tensor<?x?x1xf32>
    }}
    func.func @scatter(%s: tensor<2x4xf32>, %t: tensor<3x4xf32>, %i: tensor<2x1xindex>) -> tensor<3x4xf32> {{
      %r = tensor.scatter %s into %t[%i] scatter_dims([0]) unique
          : (tensor<2x4xf32>, tensor<3x4xf32>, tensor<2x1xindex>) -> tensor<3x4xf32>
      return %r : tensor<3x4xf32>
    }}
    func.func @expand(%m: memref<?xf32, strided<[?], offset: ?>>, %a: index, %b: index) -> memref<?x2x?xf32, {strided}> {{
      %r = memref.expand_shape %m [[0, 1, 2]] output_shape [%a, 2, %b]
          : memref<?xf32, strided<[?], offset: ?>> into memref<?x2x?xf32, {strided}>
      return %r : memref<?x2x?xf32, {strided}>
    }}
    func.func @reshape(%t: tensor<?xf32>, %a: index, %b: index) -> tensor<?x?xf32> {{
      %r = tensor.expand_shape %t [[0, 1]] output_shape [%a, %b] : tensor<?xf32> into tensor<?x?xf32>
      return %r : tensor<?x?xf32>
    }}""")
    flat, picks = np.arange(12, dtype=np.float32), np.array([[2], [0]])
    grid = flat.reshape(3, 4)
    assert np.array_equal(lib.bits(flat), flat.view(np.uint32))
    rows, columns = lib.gather(grid, picks)
    assert np.array_equal(rows, grid[[2, 0]]) and np.array_equal(columns[..., 0], grid.T[[2, 0]])
    with pytest.raises(IndexError):
        lib.gather(grid, picks + 1)
    assert np.array_equal(lib.scatter(-rows, grid, picks), grid * [[-1], [1], [-1]])
    assert np.array_equal(lib.expand(flat[::-1], 2, 3), flat[::-1].reshape(2, 2, 3))
    assert np.array_equal(lib.reshape(flat, 3, 4), grid)


def test_vector_print(capsys):
    ct.compile("""func.func @f(%v: vector<2xi32>, %x: f32) {
      vector.print %v : vector<2xi32>
      vector.print %x : f32
      vector.print str "done"
      return
    }""").f([1, -2], 1.5)
    assert capsys.readouterr().out == "( 1, -2 )\n1.5\ndone"
