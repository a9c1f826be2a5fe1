"""Tells live ops from those that a pass or an erase has freed, which the bindings cannot."""

from mlir import ir

from castir._native import tooling
from castir.errors import BuildError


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
