"""Python objects whose call goes straight to machine code, with no Python frame between."""

import ctypes
import functools
import struct
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar

from castir.runtime import support
from castir.runtime.support.layout import Plan

# The items that layout.TARGET names, then whatever the plan holds the address of.
Target: TypeAlias = tuple[Any, ...]
_E = TypeVar("_E", bound="Entry")

# From CPython's stable ABI: typeslots.h, structmember.h and object.h.
_TP_CALL, _TP_MEMBERS = 50, 72
_T_PYSSIZET, _READONLY = 19, 1
_HAVE_VECTORCALL = 1 << 11
_POINTER_SIZE = 8

_NO_PLAN = struct.pack(f"{len(Plan._fields)}q", *Plan(arguments=-1))


def forward_to(fallback: Callable[..., Any]) -> Target:
    """Return a target that hands every call to `fallback`."""
    return _NO_PLAN, fallback, None, None


def _unset(*args: object, **kwargs: object) -> None:
    raise TypeError("this function has no code to run")


class Entry:
    """The base of callables that run their `_target`. Decorate a subclass with `fast_calls`."""

    __slots__ = ("_target",)  # The support code reads the first slot.
    _target: Target
    _vectorcall_offset = 0

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        entry = super().__new__(cls)
        entry._target = forward_to(_unset)
        if cls._vectorcall_offset:
            slot = ctypes.c_void_p.from_address(id(entry) + cls._vectorcall_offset)
            slot.value = support.address("castir_vectorcall")
        return entry

    @staticmethod
    def of(target: Target) -> "Entry":
        """Return a bare callable that runs `target`."""
        entry = _bare_class()()
        entry._target = target
        return entry

    if TYPE_CHECKING:

        def __call__(self, *args: Any, **kwargs: Any) -> Any: ...


@functools.cache
def _bare_class() -> type[Entry]:
    return fast_calls(Entry)


def _constant(layout: str, *fields: int) -> int:
    """Return the address of a C struct that stays for good, as a type's name and members must."""
    data = ctypes.create_string_buffer(struct.pack(layout, *fields))
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(data))
    return ctypes.addressof(data)


def _text(text: str) -> int:
    data = text.encode()
    return _constant(f"{len(data)}B", *data)


def fast_calls(base: type[_E]) -> type[_E]:
    """Return a final subclass of `base` with a vectorcall slot, which `class` cannot declare."""
    offset = base.__basicsize__
    member = (_text("__vectorcalloffset__"), _T_PYSSIZET, offset, _READONLY, 0)
    members = _constant("PiniP40x", *member)
    call = ctypes.cast(ctypes.pythonapi.PyVectorcall_Call, ctypes.c_void_p).value or 0
    slots = _constant("iPiP16x", _TP_CALL, call, _TP_MEMBERS, members)
    name = _text(f"{base.__module__}.{base.__name__}")
    spec = _constant("PiiIP", name, offset + _POINTER_SIZE, 0, _HAVE_VECTORCALL, slots)
    create = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object)
    made: type[_E] = create(("PyType_FromSpecWithBases", ctypes.pythonapi))(spec, (base,))
    made.__doc__ = base.__doc__
    made._vectorcall_offset = offset
    return made
