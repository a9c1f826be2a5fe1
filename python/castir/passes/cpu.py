"""The passes that take a module to the LLVM dialect, in named stages."""

from functools import partial

from mlir import ir

from castir._native.queries import op_names
from castir.passes.execution.decompose import decompose
from castir.passes.execution.faults import lower_faults
from castir.passes.execution.legalize import bufferize, check_lowered, legalize
from castir.passes.execution.maths import lower_maths
from castir.passes.execution.memory import manage_memory
from castir.passes.manager import Pass, register_pass, run_unverified
from castir.passes.numerics import lower_numerics
from castir.passes.optimize.fastmath import allow_fast_math
from castir.passes.registry import lower_dialects
from castir.passes.stages import lower_loops, prepare
from castir.passes.storage import lower_storage

# Each row: the prefixes of the ops that need the passes, and the passes. A pass costs a good part
# of a millisecond even when it finds nothing.
_TO_LOOPS = (
    (("linalg.",), "convert-linalg-to-loops"),
    (("scf.forall",), "scf-forall-to-for"),
    (("vector.mask",), "func.func(lower-vector-mask)"),
    (("vector.multi_reduction",), "func.func(lower-vector-multi-reduction)"),
    (("vector.transfer_", "vector.print"), "convert-vector-to-scf"),
    (("memref.realloc",), "expand-realloc"),
    (("affine.", "linalg.", "scf.forall", "vector.transfer_"), "lower-affine"),
)
_VIEWS = ("subview", "expand_shape", "collapse_shape", "extract_strided_metadata")
_TO_LLVM = (
    (tuple(f"memref.{name}" for name in _VIEWS), "expand-strided-metadata,lower-affine"),
    (("memref.reshape",), "memref-expand"),
    (("math.ipowi", "math.fpowi"), "convert-math-to-funcs"),
    (("math.clampf",), "math-expand-ops{ops=clampf}"),
    (("math.",), "convert-math-to-llvm"),
    (("vector.",), "convert-vector-to-llvm{vector-contract-lowering=outerproduct}"),
    (("",), "arith-expand,convert-scf-to-cf"),
    (("",), "finalize-memref-to-llvm{use-aligned-alloc use-generic-functions}"),
    (("",), "convert-to-llvm,reconcile-unrealized-casts"),
)


def _run_needed(module: ir.Operation, table: tuple[tuple[tuple[str, ...], str], ...]) -> None:
    names = op_names(module)
    passes = [text for needs, text in table if any(name.startswith(needs) for name in names)]
    run_unverified(module, *passes)


@register_pass("castir-lower-to-loops")
def lower_to_loops(module: ir.Operation) -> None:
    """Lower linalg, affine and n-D transfers to loops over plain memory ops."""
    _run_needed(module, _TO_LOOPS)


@register_pass("castir-lower-to-llvm")
def lower_to_llvm(module: ir.Operation) -> None:
    """Lower loops, memrefs, vectors and maths to the LLVM dialect."""
    _run_needed(module, _TO_LLVM)


def cpu_pipeline(
    *, boundscheck: bool = True, fastmath: bool = False, optimize: bool = True
) -> dict[str, list[Pass]]:
    """Return the passes of each stage of `compile`, in order."""
    return {
        "dialects": [lower_dialects],
        "numerics": [decompose, *([allow_fast_math] if fastmath else []), lower_numerics],
        "tensors": [partial(prepare, boundscheck=boundscheck, optimize=optimize)],
        "bufferize": [bufferize],
        "storage": [lower_storage],
        "loops": [partial(lower_loops, optimize=optimize), lower_to_loops],
        "memory": [legalize, manage_memory],
        "faults": [lower_faults],
        "llvm": [lower_maths, lower_to_llvm, check_lowered],
    }
