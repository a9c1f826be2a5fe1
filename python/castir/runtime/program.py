"""A compiled module as plain data: what the disk cache holds. It has no address of a process."""

from typing import NamedTuple

from castir.passes.execution.faults import Fault
from castir.runtime.signature import Signature
from castir.runtime.stubs import Place


class Routine(NamedTuple):
    """A public function, or an external one that Python provides."""

    signature: Signature
    symbol: str = ""
    """The name of its stub, or of the object that handles the callback."""
    places: tuple[Place, ...] = ()
    slot_bytes: int = 0
    written: frozenset[int] = frozenset()
    returned: frozenset[int] = frozenset()
    """The arguments that a result may be a view of."""
    constant: frozenset[int] = frozenset()
    """The results, or a callback's arguments, that may be views of a constant global."""
    short_size: int = -1
    obstacle: str = ""
    """Why Python cannot call it, if it cannot."""


class Program(NamedTuple):
    """The object code of a module, and all that is needed to load and call it."""

    object_file: bytes
    functions: dict[str, Routine]
    callbacks: dict[str, Routine]
    externals: dict[str, str]
    """Where each external function is declared."""
    faults: list[Fault]
    foreign: bool
    keeps_memory: bool
