"""What a failed pipeline tells the user: where, why, and how to see it again."""

import linecache
import shlex
import tempfile
from collections.abc import Iterable
from typing import Any, Self

from mlir import ir

from castir.casters.handles import live_operation
from castir.errors import CompileError


class PassError(CompileError, ir.MLIRError):  # type: ignore[misc,name-defined]
    """A pass failed, or the IR does not verify. `error_diagnostics` holds MLIR's diagnostics.

    A Python pass refuses its input with `raise PassError("why", at=op)`.
    """

    def __init__(
        self, message: str, at: ir.Operation | ir.OpView | ir.Location | None = None
    ) -> None:
        self.message = message
        is_place = at is None or isinstance(at, ir.Location)
        self.location: Any = at if is_place else live_operation(at).location
        self.error_diagnostics: list[ir.DiagnosticInfo] = []
        self.is_from_mlir = False
        self.reproducer = ""  # The sentence that gives the castir-opt command.

    @classmethod
    def from_mlir(cls, message: str, diagnostics: list[ir.DiagnosticInfo]) -> Self:
        """Return an error for diagnostics that MLIR has emitted."""
        error = cls(message)
        error.error_diagnostics, error.is_from_mlir = diagnostics, True
        return error

    def __str__(self) -> str:
        head = _at(self.location, "error", self.message) if self.location else [self.message]
        return "\n".join(filter(None, [*head, *describe(self.error_diagnostics), self.reproducer]))


def source_position(location: ir.Location) -> tuple[str, int, int] | None:
    """Return the file, line and column that `location` leads to, if any."""
    if location.is_a_file():
        return location.filename, location.start_line, location.start_col
    if location.is_a_name():
        return source_position(location.child_loc)
    if location.is_a_callsite():
        return source_position(location.callee) or source_position(location.caller)
    if location.is_a_fused():
        return next(filter(None, map(source_position, location.locations)), None)
    return None


def where(location: ir.Location) -> str:
    """Return "file:line:column: " to start a message, or nothing if there is no position."""
    position = source_position(location)
    return "{}:{}:{}: ".format(*position) if position else ""


def name_at(name: str, location: ir.Location) -> str:
    """Return "name at file:line:column", or the name alone if there is no position."""
    place = where(location).removesuffix(": ")
    return f"{name} at {place}" if place else name


def _at(location: ir.Location, severity: str, message: str) -> Iterable[str]:
    position = source_position(location)
    yield f"{where(location)}{severity}: {message}"
    if position and severity != "note" and (source := linecache.getline(*position[:2]).strip()):
        yield f"    {source}"


def describe(diagnostics: Iterable[ir.DiagnosticInfo]) -> Iterable[str]:
    """Yield `file:line:column: error: message` for each diagnostic, with the line of source."""
    for diagnostic in diagnostics:
        yield from _at(diagnostic.location, diagnostic.severity.name.lower(), diagnostic.message)
        yield from describe(diagnostic.notes)


# The file that defines each of the user's dialects, which a reproducer has to load.
defining_files: dict[str, str] = {}


def save_reproducer(op: ir.Operation, pipeline: str | None, files: Iterable[str]) -> str:
    """Write `op` to a file, and return a sentence on how to run `pipeline` on it."""
    text: Any = op.get_asm(enable_debug_info=True, binary=True)
    try:
        with tempfile.NamedTemporaryFile(prefix="castir-", suffix=".mlir", delete=False) as file:
            file.write(text)
    except OSError as error:
        return f"The input could not be saved: {error}"
    if pipeline is None:
        return f"The input is in {file.name}. Name each pass with register_pass to get a command."
    command = ["castir-opt", file.name, f"--pass-pipeline={op.name}({pipeline})"]
    command += [word for path in files for word in ("--load", path)]
    if op.name != "builtin.module":
        command.append("--no-implicit-module")
    if op.context.allow_unregistered_dialects:
        command.append("--allow-unregistered-dialect")
    return f"To reproduce: {shlex.join(command)}"
