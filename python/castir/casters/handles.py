"""Tells live ops from those that a pass or an erase has freed, which the bindings cannot."""

import contextlib

from mlir import ir

from castir._native import tooling
from castir.casters.slots import AnyValue
from castir.errors import BuildError, check_arguments


def is_live(op: ir.Operation) -> bool:
    """Tell whether `op` still exists."""
    try:
        return tooling.is_live(op) or not op.attached  # A detached op belongs to its handle.
    except (RuntimeError, TypeError):  # It was erased through this very handle.
        return False


def live_operation(subject: object) -> ir.Operation:
    """Return the `ir.Operation` of a module or an op, or raise if it no longer exists."""
    if not isinstance(subject, ir.Module | ir.Operation | ir.OpView):
        raise TypeError(f"expected an ir.Module or an operation, not {type(subject).__name__}")
    op = subject.operation
    if not is_live(op):
        raise BuildError(
            "this op is stale: a pass or an erase has removed it, or its module is gone; "
            "look it up in the module again"
        )
    return op


def check_live_value(value: AnyValue) -> None:
    """Raise if `value` no longer exists, where there is no block to look for it in."""
    has_uses = tooling.has_uses(value)
    if has_uses:  # MLIR frees nothing that is in use.
        return
    if has_uses is not None:
        with contextlib.suppress(RuntimeError):  # The handle of its op has been erased.
            owner = ir.Value(value).owner
            if is_live((owner.owner if isinstance(owner, ir.Block) else owner).operation):
                return
    raise BuildError("this value is stale: a pass or an erase has removed its op")


def live_value(given: object) -> AnyValue:
    """Return a value, or the one result of an op, or raise if it no longer exists."""
    if isinstance(given, ir.Operation | ir.OpView):
        return live_operation(given).result
    if not isinstance(given, ir.Value):
        raise TypeError(f"expected an ir.Value, got {type(given).__name__}")
    check_live_value(given)
    return given


OPS = (ir.Operation, ir.OpView)
# Even hashing or comparing a stale op reads its memory, so none gets past an entry point.
check_arguments(OPS, live_operation)
