"""What `compile` takes: a module, its text, its bytecode or a file of either."""

import io
import os
from typing import NamedTuple

from mlir import ir

from castir._native import engine
from castir.casters.context import Context
from castir.casters.handles import live_operation
from castir.passes.failures import PassError
from castir.passes.manager import verify_ir
from castir.sources import BYTECODE_MAGIC, check_text

_SUFFIXES = (".mlir", ".mlirbc")


class Source(NamedTuple):
    """A module as text or bytecode, which outlives its context and later changes to it."""

    data: bytes
    name: str = "<mlir>"
    allows_unregistered: bool = False

    def parse(self) -> ir.Operation:
        """Return the module, in a context of its own."""
        check_text(self.data, self.name)
        context = Context(load_on_create_dialects=["arith", "cf", "func", "memref", "scf"])
        context.allow_unregistered_dialects = self.allows_unregistered
        failure = PassError("the module is not valid")

        def collect(diagnostic: ir.Diagnostic) -> bool:
            if diagnostic.severity == ir.DiagnosticSeverity.ERROR:
                failure.error_diagnostics.append(ir.DiagnosticInfo(diagnostic))
            return True

        with context, context.attach_diagnostic_handler(collect):  # type: ignore[attr-defined]
            module = engine.parse_module(context, self.data, self.name)
        if module is None:
            raise failure
        return module.operation


def bytecode(op: ir.Operation) -> bytes:
    """Return the bytecode of `op`."""
    stream = io.BytesIO()
    op.write_bytecode(stream)
    return stream.getvalue()


def read_source(source: object) -> Source:
    """Return `source` as a `Source`."""
    if isinstance(source, ir.Module | ir.Operation | ir.OpView):
        op = live_operation(source)
        verify_ir(op, "the module does not verify")
        return Source(bytecode(op), allows_unregistered=op.context.allow_unregistered_dialects)
    name = Source._field_defaults["name"]
    is_path = (
        isinstance(source, str)
        and "\n" not in source
        and (source.endswith(_SUFFIXES) or os.path.isfile(source))
    )
    if is_path or isinstance(source, os.PathLike):
        name = os.fsdecode(source)  # type: ignore[arg-type]
        with open(name, "rb") as file:
            source = file.read()
    if isinstance(source, bytes | bytearray | memoryview):
        if source[: len(BYTECODE_MAGIC)] == BYTECODE_MAGIC:
            return Source(bytes(source), name)
        source = bytes(source).decode("utf-8")
    if not isinstance(source, str):
        raise TypeError(
            f"compile takes a module, its text or bytecode, or a path; got {type(source).__name__}"
        )
    return Source(source.removeprefix("\ufeff").encode(), name)
