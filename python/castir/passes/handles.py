"""Tells live ops from those that a pass or an erase has freed, which the bindings cannot."""

from mlir import ir

from castir._native import extensible as tooling
from castir.errors import BuildError

# One item, which grows whenever castir may have freed ops. A handle that was found live needs no
# second look while it stays the same.
erasures = [0]


def note_erasure() -> None:
    """Record that ops may have been freed."""
    erasures[0] += 1


def live_operation(subject: object) -> ir.Operation:
    """Return the `ir.Operation` of a module or an op, or raise if it no longer exists."""
    if not isinstance(subject, ir.Module | ir.Operation | ir.OpView):
        raise TypeError(f"expected an ir.Module or an operation, not {type(subject).__name__}")
    op = subject.operation
    try:
        # A detached op belongs to its handle.
        is_live = not op.attached or tooling.is_live(op, op.context)
    except RuntimeError:  # It was erased through this very handle.
        is_live = False
    if not is_live:
        raise BuildError(
            "this op is stale: a pass or an erase has removed it, or its module is gone; "
            "look it up in the module again"
        )
    return op
