"""The IR is plain linalg on tensors, which other MLIR compilers take."""

import importlib.util
import shutil
import subprocess

import numpy as np
import pytest
from mlir import ir

import castir as ct
from castir.dtypes import SCALARS
from castir.testing import filecheck

T, M, V = ct.Tensor, ct.MemRef, ct.Vector


def test_elementwise_ops_broadcast_by_their_maps(build):
    module = build(lambda x, y: np.exp(x) * y, T[ct.f32, int, 4], T[ct.f32, 4])
    # CHECK-DAG:  #[[ALL:.+]] = affine_map<(d0, d1) -> (d0, d1)>
    # CHECK-DAG:  #[[ROW:.+]] = affine_map<(d0, d1) -> (d1)>
    # CHECK:      @f(%[[X:.+]]: tensor<?x4xf32>, %[[Y:.+]]: tensor<4xf32>) -> tensor<?x4xf32>
    # CHECK:      %[[N:.+]] = tensor.dim %[[X]]
    # CHECK-NEXT: tensor.empty(%[[N]]) : tensor<?x4xf32>
    # CHECK-NEXT: %[[EXP:.+]] = linalg.generic {{.*}} ins(%[[X]] :
    # CHECK:      math.exp
    # CHECK:      tensor.empty(%[[N]])
    # CHECK-NEXT: linalg.generic {indexing_maps = [#[[ALL]], #[[ROW]], #[[ALL]]]
    # CHECK-SAME: ins(%[[EXP]], %[[Y]] :
    # CHECK:      arith.mulf
    # CHECK-NEXT: linalg.yield
    filecheck(module)


def test_products_and_reductions(build):
    def f(a, b, v):
        return a @ b, b[0] @ b[0].T, b[0] @ v, v @ v, a @ b[0], a.sum(axis=1, keepdims=True)

    module = build(f, T[ct.f32, 2, 3, 4], T[ct.f32, 2, 4, 5], T[ct.f32, 5])
    # CHECK: %[[ZEROS:.+]] = linalg.fill {{.*}} -> tensor<2x3x5xf32>
    # CHECK: linalg.batch_matmul ins(%arg0, %arg1 : {{.*}}) outs(%[[ZEROS]] :
    # CHECK: tensor.extract_slice %arg1[0, 0, 0] [1, 4, 5] [1, 1, 1] {{.*}} to tensor<4x5xf32>
    # CHECK: linalg.transpose {{.*}} permutation = [1, 0]
    # CHECK: linalg.matmul {{.*}} -> tensor<4x4xf32>
    # CHECK: linalg.matvec
    # CHECK: linalg.dot
    # CHECK: linalg.contract
    # CHECK: linalg.reduce { arith.addf } ins(%arg0 : {{.*}} dimensions = [1]
    # CHECK: tensor.expand_shape {{.*}} into tensor<2x1x4xf32>
    filecheck(module)


def test_vectors(build):
    def f(x, i):
        v = V.load(x, i, 4)
        v.fma(v, 2.0).store(x, i, mask=V.mask(i, 4))
        return v.insert(0, v[1]).sum()

    module = build(f, M[ct.f32, int], ct.index)
    # CHECK: %[[V:.+]] = vector.load %arg0[%arg1] : memref<?xf32>, vector<4xf32>
    # CHECK: %[[FMA:.+]] = vector.fma %[[V]], %[[V]],
    # CHECK: %[[MASK:.+]] = vector.create_mask %arg1
    # CHECK: vector.maskedstore %arg0[%arg1], %[[MASK]], %[[FMA]]
    # CHECK: vector.extract %[[V]][1]
    # CHECK: vector.insert
    # CHECK: vector.reduction <add>
    filecheck(module)


@pytest.mark.parametrize(
    ("function", "dims"),
    [
        (lambda x: x + np.ones((5, 1, 1)), (5, None, 6)),
        (lambda x: x + np.ones((3, 1)), (3, 6)),
        (lambda x: x.T @ x, (6, 6)),
        (lambda x: x.max(axis=0, keepdims=True), (1, 6)),
        (lambda x: x.reshape(x.shape[0], -1, 2), (None, 3, 2)),
        (lambda x: x[None, :, 1::2], (1, None, 3)),
        (lambda x: np.concatenate([x, np.ones((2, 1))], axis=1), (2, 7)),
    ],
)
def test_shapes_stay_static_where_they_can(build, function, dims):
    module = build(function, T[ct.f64, int, 6])
    (result,) = module.body.operations[0].type.results
    assert tuple(None if size < 0 else size for size in result.shape) == dims


def mixture(x, w):
    """Much of what a Tensor can do, on the shapes (4, 6) and (6, 6)."""
    scores = (x @ w).reshape(2, 2, 6).transpose(1, 0, 2)
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    weights = weights / weights.sum(axis=-1, keepdims=True)
    total = ct.fori_loop(
        0, 3, lambda _, total: total * 0.5 + (weights @ w)[0], ct.zeros((2, 6), ct.f32)
    )
    rows = np.concatenate([total, x[::-2]]) + ct.arange(6).astype(ct.float32)
    return np.where(rows > 2, rows, -rows).mean(axis=0), rows.argmax(axis=1).astype(ct.int32)


@pytest.mark.parametrize("d", SCALARS, ids=str)
def test_named_ops_mean_the_same_when_read_from_text(build, d):
    """Parsing builds the body of a named op anew."""

    def f(x):
        return x @ x, x[None] @ x, x[0] @ x[0], x.T.copy(), ct.ones(2, d), x.sum(0)

    module = build(f, T[d, 2, 2])
    with module.context:
        parsed = ir.Module.parse(str(module))
    texts = [m.operation.get_asm(print_generic_op_form=True) for m in (module, parsed)]
    ops = [[line.split('"')[1] for line in text.splitlines() if '"' in line] for text in texts]
    assert ops[0] == ops[1]


@pytest.mark.skipif(not shutil.which("mlir-opt-22"), reason="needs mlir-opt-22")
@pytest.mark.parametrize("array", [T[ct.f32, 4, 6], T[ct.bf16, int, int], M[ct.f32, int, 6]])
def test_unpatched_mlir_bufferizes_it_and_makes_loops(build, array):
    module = build(mixture, array, T[ct.f32, 6, 6])
    passes = ["--one-shot-bufferize=bufferize-function-boundaries allow-return-allocs-from-loops"]
    done = subprocess.run(
        ["mlir-opt-22", *passes, "--convert-linalg-to-loops"],
        input=str(module),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert (
        "scf.for" in done.stdout and "linalg." not in done.stdout and "tensor<" not in done.stdout
    )


def test_iree_gives_the_same_numbers(build, tmp_path, run_python):
    if not all(map(importlib.util.find_spec, ["iree", "iree.compiler", "iree.runtime"])):
        pytest.skip("needs iree-base-compiler and iree-base-runtime")
    generator = np.random.default_rng(0)
    x, w = (generator.normal(size=shape).astype(np.float32) for shape in ((4, 6), (6, 6)))
    module = build(mixture, T[ct.f32, 4, 6], T[ct.f32, 6, 6])
    (tmp_path / "module.mlir").write_text(str(module))
    np.savez(tmp_path / "inputs.npz", x=x, w=w)
    # IREE has an MLIR of its own, so it gets a process of its own.
    run_python(
        """
        import numpy as np
        from iree import compiler, runtime

        flags = ["--iree-llvmcpu-target-cpu=generic"]
        code = compiler.compile_file("module.mlir", target_backends=["llvm-cpu"], extra_args=flags)
        inputs = np.load("inputs.npz").values()
        results = runtime.load_vm_flatbuffer(code, driver="local-sync").f(*inputs)
        np.savez("results.npz", *(result.to_host() for result in results))
        """,
        cwd=tmp_path,
    )
    theirs = np.load(tmp_path / "results.npz").values()
    for result, ours, numpys in zip(theirs, ct.compile(module).f(x, w), mixture(x, w), strict=True):
        np.testing.assert_allclose(result, numpys, rtol=1e-4)
        np.testing.assert_allclose(ours, numpys, rtol=1e-4)
