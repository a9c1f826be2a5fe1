"""The place in the user's code that an op comes from."""

import sys
from types import CodeType, FrameType
from typing import Any

from mlir import ir

from castir.casters.slots import is_upstream
from castir.errors import is_internal


class Sites(dict[int, Any]):
    """The locations of the user's call sites in one context, and False for castir's own.

    The key is `id(code) + frame.f_lasti`. It is unique because bytecode lies inside its code
    object, and far cheaper than hashing that object.
    """

    def __init__(self, context: ir.Context) -> None:
        self._context = context
        self._positions: dict[int, list[tuple[int | None, ...]]] = {}
        self._alive: list[CodeType] = []  # Keeps the ids in use from being given out again.

    def locate(self) -> ir.Location:
        """Return the location of the innermost frame that is neither castir's nor MLIR's."""
        frame: FrameType | None = sys._getframe(2)
        while frame is not None:
            code = frame.f_code
            key = id(code) + frame.f_lasti
            if key not in self:
                is_users = not is_internal(code) and not _is_library(frame)
                self[key] = is_users and self._make(code, frame.f_lasti)
                self._alive.append(code)
            if (found := self[key]) is not False:
                return found  # type: ignore[no-any-return]
            frame = frame.f_back
        return ir.Location.unknown(self._context)

    def _make(self, code: CodeType, offset: int) -> ir.Location:
        if id(code) not in self._positions:
            self._positions[id(code)] = list(code.co_positions())
        line, _, column, _ = self._positions[id(code)][offset // 2]
        return file_location(code, line, column, self._context)


def _is_library(frame: FrameType) -> bool:
    return is_upstream(frame.f_globals) or frame.f_globals.get("__name__") == "contextlib"


def file_location(
    code: CodeType, line: int | None, column: int | None, context: ir.Context
) -> ir.Location:
    """Return MLIR's location for a place in `code`; MLIR counts columns from 1, Python from 0."""
    name = code.co_filename.encode(errors="replace").decode()
    return ir.Location.file(name, line or code.co_firstlineno, (column or 0) + 1, context)
