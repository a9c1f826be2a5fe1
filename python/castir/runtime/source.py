"""What `compile` takes: a module, its text, its bytecode or a file of either."""

import io
import os
import re
from typing import NamedTuple

import numpy as np
from mlir import ir

from castir._native import engine
from castir.casters.context import Context
from castir.casters.handles import live_operation
from castir.errors import CompileError
from castir.passes.failures import PassError
from castir.passes.manager import verify_ir

_BYTECODE = b"ML\xefR"
_SUFFIXES = (".mlir", ".mlirbc")

MAX_NESTING = 1000
_NO_BRACKETS = re.compile(rb'"(?:[^"\\\n]++|\\.)*+"|//.*|->|[<>]=')
_STEPS = bytes(1 if byte in b"([{<" else 255 if byte in b")]}>" else 0 for byte in range(256))


class Source(NamedTuple):
    """A module as text or bytecode, which outlives its context and later changes to it."""

    data: bytes
    name: str = "<mlir>"
    allows_unregistered: bool = False

    def parse(self) -> ir.Operation:
        """Return the module, in a context of its own."""
        if not self.data.startswith(_BYTECODE) and _is_too_deep(self.data):
            raise CompileError(f"{self.name} nests brackets more than {MAX_NESTING} deep")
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


def _is_too_deep(text: bytes) -> bool:
    """MLIR's parser and passes recurse, and would overflow the stack."""
    codes = np.frombuffer(_NO_BRACKETS.sub(b"", text).translate(_STEPS), np.int8)
    return bool(codes[codes != 0].cumsum().max(initial=0) > MAX_NESTING)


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
        if source[: len(_BYTECODE)] == _BYTECODE:
            return Source(bytes(source), name)
        source = bytes(source).decode("utf-8")
    if not isinstance(source, str):
        raise TypeError(
            f"compile takes a module, its text or bytecode, or a path; got {type(source).__name__}"
        )
    return Source(source.removeprefix("\ufeff").encode(), name)
