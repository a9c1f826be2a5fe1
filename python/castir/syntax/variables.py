"""Reads and writes the variables of the function that is being traced."""

import contextlib
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from castir.builder.carry import Named
from castir.syntax.copies import Copies


class _Tracing(threading.local):
    def __init__(self) -> None:
        self.lost: dict[str, str] = {}  # Why each of these variables was last left undefined.
        self.copies = Copies()
        self.guards = contextlib.ExitStack()  # These last until the function has been traced.
        self.convert_result: Callable[[Any], Any] = lambda value: value


tracing = _Tracing()


class Variables:
    """The variables in the closure of `holder`. Those that are not bound have no entry."""

    def __init__(self, holder: Any) -> None:
        self.cells = dict(zip(holder.__code__.co_freevars, holder.__closure__ or (), strict=True))

    def read(self, names: Iterable[str] | None = None) -> Named:
        """Return the values of the variables `names`, by default all."""
        values = Named()
        for name in self.cells if names is None else names:
            with contextlib.suppress(ValueError):
                values[name] = self.cells[name].cell_contents
        return values

    def write(self, values: Mapping[str, Any]) -> None:
        """Set the variables to `values`, and unbind the others."""
        for name, cell in self.cells.items():
            if name in values:
                cell.cell_contents = values[name]
            else:
                del cell.cell_contents

    def settle(self, values: Mapping[str, Any], needed: Iterable[str], reason: str) -> None:
        """Set the variables after a statement, noting why any that is `needed` has no value."""
        self.write(values)
        tracing.lost.update((name, reason) for name in needed if name not in values)


@contextlib.contextmanager
def traced_call(convert_result: Callable[[Any], Any]) -> Iterator[None]:
    """Trace one function, and explain the error if it reads a variable that some path lacks."""
    outer = dict(vars(tracing))
    tracing.lost, tracing.copies, tracing.convert_result = {}, Copies(), convert_result
    try:
        with contextlib.ExitStack() as tracing.guards:
            yield
        tracing.copies.check()
    except NameError as error:
        found = re.search(r"(?:local|free) variable '(.+?)'", str(error))
        if found and found[1] in tracing.lost:
            message = f"{found[1]!r} {tracing.lost[found[1]]}; assign it before that"
            raise UnboundLocalError(message).with_traceback(error.__traceback__) from None
        raise
    finally:
        vars(tracing).update(outer)
