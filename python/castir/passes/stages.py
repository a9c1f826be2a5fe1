"""The two stages of the CPU pipeline that interleave checks, copies and optimisations."""

from mlir import ir

from castir._native.queries import find_ops, op_names, types_in
from castir._native.rewrite import expand_through_reshapes, generalize
from castir.passes.checks.division import expand_affine_apply, guard_division
from castir.passes.checks.hoisting import hoist_checks
from castir.passes.checks.insertion import insert_checks
from castir.passes.execution.views import clarify_slices
from castir.passes.manager import register_pass, run_unverified
from castir.passes.optimize.elementary import expand_elementary

_SIZES = "resolve-ranked-shaped-type-result-dims"


@register_pass("castir-prepare")
def prepare(module: ir.Operation, boundscheck: bool = True, optimize: bool = True) -> None:
    """Insert checks, make division total and fuse. It comes before any folding or bufferization."""
    names = op_names(module)
    if "affine.apply" in names:
        expand_affine_apply(module)
    if any(name.startswith("affine.") for name in names):
        run_unverified(module, "lower-affine")
    has_tensors = any(x.typeid == ir.RankedTensorType.static_typeid for x in types_in(module))
    if has_tensors:
        from castir.passes.copies.loops import protect_loop_sizes, restore_branches
        from castir.passes.copies.snapshots import copy_exposed_views, elide_snapshots

        protect_loop_sizes(module)
        if "bufferization.alloc_tensor" in names:
            elide_snapshots(module)
        restore_branches(module)
        run_unverified(module, "convert-elementwise-to-linalg")
    if boundscheck:
        insert_checks(module)
    if names & {"affine.linearize_index", "affine.delinearize_index"}:
        run_unverified(module, "affine-expand-index-ops")
    guard_division(module)
    clarify_slices(module)
    if optimize and has_tensors and _generalize(module):
        _optimize_tensors(module)
        restore_branches(module)  # Folding has made selects again.
    if has_tensors and "bufferization.alloc_tensor" in names:
        copy_exposed_views(module)  # Nothing may fold between this and bufferization.


def _generalize(module: ir.Operation) -> bool:
    """Turn named linalg ops into generic ones, and tell whether there are any."""
    ops = [op for op in find_ops(module, ["linalg.*"]) if len(op.regions)]
    for op in reversed(ops):
        if op.name != "linalg.generic":
            generalize(op)
    return bool(ops)


def _optimize_tensors(module: ir.Operation) -> None:
    from castir.passes.optimize.fusion import fuse_elementwise, may_expand
    from castir.passes.optimize.rows import fuse_rows

    # A `tensor.dim` of a temporary would keep it alive, and so would a reshape for a unit axis.
    run_unverified(module, _SIZES, "linalg-fold-unit-extent-dims", "canonicalize", _SIZES, "cse")
    if find_ops(module, ["tensor.collapse_shape", "tensor.expand_shape"]):
        expand_through_reshapes(module, may_expand)
        run_unverified(module, _SIZES, "canonicalize", "cse")
    fuse_elementwise(module)
    fuse_rows(module)


@register_pass("castir-lower-loops")
def lower_loops(module: ir.Operation, optimize: bool = True, target: str = "") -> None:
    """Turn linalg on memrefs into loops, take checks out of loops and inline exp and its like.

    `target` names a row of `host.PROCESSORS`; the default is this machine's.
    """
    if optimize and (_generalize(module) or find_ops(module, ["memref.copy"])):
        from castir.passes.copies.forwarding import forward_copies
        from castir.passes.optimize.nests import lower_generics

        forward_copies(module)
        lower_generics(module, target)
    if find_ops(module, ["linalg.*"]):
        run_unverified(module, "convert-linalg-to-loops")
    if optimize:
        hoist_checks(module)
    expand_elementary(module, target)
