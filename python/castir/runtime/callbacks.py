"""Runs a Python function in place of an external one."""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from castir.errors import at_user_line
from castir.runtime import support
from castir.runtime.arguments import to_value
from castir.runtime.descriptors import UnrankedDescriptor, ranked_descriptor, read_descriptor
from castir.runtime.foreign import view_memory
from castir.runtime.program import Routine
from castir.runtime.signature import Parameter
from castir.runtime.stubs import Place
from castir.runtime.support.layout import DYNAMIC, GLOBAL_MEMORY, PACKED


class Callback:
    """What the support code calls, with the address of the slots."""

    def __init__(self, name: str, routine: Routine, function: Callable[..., Any]) -> None:
        self.name = name
        self.routine = routine
        self.function = function

    def __call__(self, slots: int) -> None:
        try:
            self._run(slots)
        except Exception as error:
            at_user_line(error)
            raise

    def _run(self, slots: int) -> None:
        arguments, results = self.routine.signature
        lent: list[tuple[NDArray[Any], NDArray[Any]]] = []
        values = [
            self._read(index, slots, lent)
            if p.is_array
            else _value_at(slots + place.offset, p).copy()[()]
            for index, (p, place) in enumerate(zip(arguments, self.routine.places, strict=False))
        ]
        returned = self.function(*values)
        for memory, copy in lent:
            memory[...] = copy
        if len(results) == 1:
            returned = (returned,)
        elif not results:
            return
        elif not isinstance(returned, tuple | list) or len(returned) != len(results):
            raise TypeError(f"the callback {self.name} must return {len(results)} values")
        places = self.routine.places[len(arguments) :]
        for value, parameter, place in zip(returned, results, places, strict=True):
            try:
                _write(to_value(value, parameter), parameter, place, slots + place.offset)
            except (TypeError, ValueError, OverflowError) as error:
                error.args = (f"the callback {self.name} must return {parameter.text}: {error}",)
                raise

    def _read(self, index: int, slots: int, lent: list[Any]) -> NDArray[Any]:
        parameter, place = self.routine.signature.arguments[index], self.routine.places[index]
        address, rank = slots + place.offset, len(parameter.shape or ())
        if parameter.shape is None:
            unranked = UnrankedDescriptor.from_address(address)
            address, rank = unranked.descriptor, unranked.rank
        allocated = ctypes.c_size_t.from_address(address).value
        d, is_memref = parameter.element, parameter.form == "memref"
        if allocated & 1 and allocated != GLOBAL_MEMORY:
            owner = ctypes.cast(allocated - 1, ctypes.py_object).value
            writable = is_memref and owner.flags.writeable
            return read_descriptor(address, rank, d, place.stride, owner, writable)
        # The callback may keep its argument for longer than the kernel keeps this memory.
        memory = read_descriptor(address, rank, d, place.stride, None, True)
        copy = memory.copy()
        if is_memref and not (allocated == GLOBAL_MEMORY and index in self.routine.constant):
            lent.append((memory, copy))
        else:
            copy.flags.writeable = False
        return copy


def _value_at(address: int, parameter: Parameter) -> NDArray[Any]:
    return view_memory(address, parameter.element, parameter.shape or (), None, None, True)


def _write(value: Any, parameter: Parameter, place: Place, address: int) -> None:
    d, array = parameter.element, np.asarray(value)
    shape = array.shape[: array.ndim - len(d.numpy.shape)]
    wanted = shape if parameter.shape is None else parameter.shape
    if array.dtype != d.numpy.base or array.shape[len(shape) :] != d.numpy.shape:
        raise TypeError(f"got {array.dtype} of shape {array.shape}")
    if len(wanted) != len(shape) or any(
        w not in (DYNAMIC, n) for w, n in zip(wanted, shape, strict=True)
    ):
        raise ValueError(f"got the shape {array.shape}")
    if not parameter.is_array:
        _value_at(address, parameter)[...] = array
        return
    strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    if any(s not in (DYNAMIC, PACKED, n) for s, n in zip(parameter.strides, strides, strict=False)):
        raise ValueError("a callback can return only arrays in C order")
    size = ctypes.c_size_t
    allocate = ctypes.PYFUNCTYPE(size, size, size)(support.address("castir_allocate"))
    data = allocate(1, math.prod(shape) * place.stride)
    descriptor = ranked_descriptor(len(shape))
    if parameter.shape is None:
        # The kernel frees the ranked descriptor with `free`.
        unranked = UnrankedDescriptor.from_address(address)
        address = ctypes.CFUNCTYPE(size, size)(("malloc", ctypes.CDLL(None)))(
            ctypes.sizeof(descriptor)
        )
        unranked.rank, unranked.descriptor = len(shape), address
    if not data or not address:
        raise MemoryError(f"cannot allocate memory for a {parameter.text}")
    aligned = data - parameter.offset * place.stride
    descriptor.from_address(address).__init__(data, aligned, parameter.offset, shape, strides)
    read_descriptor(address, len(shape), d, place.stride, None, True)[...] = array
