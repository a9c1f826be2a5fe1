"""The steps that the CPU pipeline takes from this package and from `checks`."""

from mlir import ir

from castir._native.rewrite import types_in
from castir._native.transforms import op_names
from castir.passes.checks.division import expand_affine_apply, guard_division
from castir.passes.checks.hoisting import hoist_checks
from castir.passes.checks.insertion import insert_checks
from castir.passes.manager import Runner, plan, register_pass
from castir.passes.optimize.fastmath import allow_fast_math as allow_fast_math


def _run(module: ir.Operation, *passes: str) -> None:
    Runner(verify=False).run(module, plan(passes, module.name))


@register_pass("castir-prepare")
def prepare(module: ir.Operation, boundscheck: bool = True, optimize: bool = True) -> None:
    """Insert checks, make division total and fuse. It comes before any folding or bufferization."""
    names = op_names(module)
    if "affine.apply" in names:
        expand_affine_apply(module)
    if any(name.startswith("affine.") for name in names):
        _run(module, "lower-affine")
    has_tensors = any(x.typeid == ir.RankedTensorType.static_typeid for x in types_in(module))
    if has_tensors:
        _run(module, "convert-elementwise-to-linalg")
    if boundscheck:
        insert_checks(module)
    if names & {"affine.linearize_index", "affine.delinearize_index"}:
        _run(module, "affine-expand-index-ops")
    guard_division(module)


@register_pass("castir-lower-loops")
def lower_loops(module: ir.Operation, optimize: bool = True) -> None:
    """Turn linalg on memrefs into loops, and take the checks out of loops."""
    if any(name.startswith("linalg.") for name in op_names(module)):
        _run(module, "convert-linalg-to-loops")
    if optimize:
        hoist_checks(module)
