"""Support code for a call in progress: its heap buffers, its faults and its callbacks.

Each call has a frame, which its thread can find, with a list of the buffers that are live. A fault
is a `longjmp` to the frame, so kernels carry no error paths, and the list has what must be freed.
"""

import sys

from castir.runtime.support.emitter import WORD, Code, Module, Operand, Record, Word
from castir.runtime.support.layout import SupportFault

FRAME = ("buffers", "count", "capacity", "foreign", "fault", "outer")
BUFFER = ("block", "start", "end", "owner")
_BUFFER_BYTES = WORD * len(BUFFER)
_JUMP_BUFFER = WORD * len(FRAME)
_FIRST_BUFFERS = _JUMP_BUFFER + 512  # Room for any platform's jmp_buf.
_FIRST_CAPACITY = 16

_ALIGNMENT = 64
_HUGE, _PAGE, _MADV_HUGEPAGE = 4 << 20, 4096, 14  # The same policy as NumPy's.
_STACK_MARGIN = 256 << 10  # Above the largest frame that a kernel can have.


def _key(c: Code, name: str) -> Word:
    return c.symbol(name)[0]


def current(c: Code) -> Record:
    """Return the frame of the innermost call on this thread."""
    return Record(FRAME, c.call("pthread_getspecific", _key(c, "castir_frame_key")))


def buffer_at(frame: Record, index: Word) -> Record:
    """Return an item of the frame's list."""
    return Record(BUFFER, frame.buffers + index * _BUFFER_BYTES)


def open_frame(c: Code) -> Record:
    """Put an empty frame on the stack."""
    frame = Record(FRAME, c.stack(_FIRST_BUFFERS + _FIRST_CAPACITY * _BUFFER_BYTES))
    frame.buffers = frame.address + _FIRST_BUFFERS
    frame.count, frame.capacity, frame.fault = 0, _FIRST_CAPACITY, SupportFault.NONE
    return frame


def close_frame(c: Code, address: Word, keeps_memory: Word) -> None:
    """Free the buffers that no result owns. It needs the GIL."""
    frame = Record(FRAME, address)
    for index in c.range(0, frame.count):
        buffer = buffer_at(frame, index)
        with c.when((buffer.owner | keeps_memory) == 0):
            c.call("free", buffer.block)
        c.call("Py_DecRef", buffer.owner)
    with c.when(frame.capacity > _FIRST_CAPACITY):
        c.call("free", frame.buffers)


def initialize(c: Code) -> Word:
    made = [c.call("pthread_key_create", c.symbol(key), 0).as_int() for key in _KEYS]
    return made[0] | made[1]


def run_in_frame(c: Code, address: Word, stub: Word, slots: Word) -> None:
    frame = Record(FRAME, address)
    frame.outer = current(c).address
    c.call("pthread_setspecific", _key(c, "castir_frame_key"), address)
    with c.when(
        c.call("_setjmp", address + _JUMP_BUFFER, attributes="returns_twice").as_int() == 0
    ):
        c.call(stub, slots)
    c.call("pthread_setspecific", _key(c, "castir_frame_key"), frame.outer)


def fault(c: Code, number: Word) -> None:
    frame = current(c)
    frame.fault = number
    c.call("_longjmp", frame.address + _JUMP_BUFFER, 1, attributes="noreturn")


def record(c: Code, address: Word, block: Word, start: Word, end: Word) -> Word:
    """Add a block from `malloc` to a frame's list, and return its item, or 0."""
    frame = Record(FRAME, address)
    with c.when(frame.count == frame.capacity, rarely=True):
        grown = c.call("malloc", frame.capacity * (2 * _BUFFER_BYTES))
        c.give_if(grown == 0)
        c.call("memcpy", grown, frame.buffers, frame.count * _BUFFER_BYTES)
        with c.when(frame.capacity > _FIRST_CAPACITY):
            c.call("free", frame.buffers)
        frame.buffers, frame.capacity = grown, frame.capacity * 2
    buffer = buffer_at(frame, frame.count)
    buffer.block, buffer.start, buffer.end, buffer.owner = block, start, end, 0
    frame.count += 1
    return buffer.address


def find(c: Code, address: Word, start: Word) -> None:
    """Return the item of a frame's list that begins at `start`, or 0. Most are recent."""
    frame = Record(FRAME, address)
    for age in c.range(0, frame.count):
        buffer = buffer_at(frame, frame.count - age - 1)
        with c.when(buffer.start == start):
            c.give(buffer.address)


def allocate(c: Code, wanted_alignment: Word, size: Word) -> Word:
    # By hand, since the C library's aligned allocations miss its quick lists.
    alignment = (wanted_alignment > _ALIGNMENT).select(wanted_alignment, _ALIGNMENT)
    block = c.call("malloc", size + alignment)
    c.give_if(block == 0)
    start = (block + alignment - 1) & (alignment * -1)
    with c.when(c.call("castir_record", current(c).address, block, start, start + size) == 0):
        c.call("free", block)
        c.give(0)
    if sys.platform == "linux":
        with c.when(size >= _HUGE):
            page = (start + (_PAGE - 1)) & -_PAGE
            c.call("madvise", page, start + size - page, _MADV_HUGEPAGE)
    return start


def deallocate(c: Code, start: Word) -> None:
    frame = current(c)
    buffer = Record(BUFFER, c.call("castir_find", frame.address, start))
    with c.when(buffer.address == 0, rarely=True):
        with c.when((frame.foreign == 0) | (start & 1)):
            c.call("castir_fault", SupportFault.BAD_FREE)
        c.give(c.call("free", start))
    c.call("free", buffer.block)
    frame.count -= 1
    later = buffer_at(frame, frame.count).address - buffer.address
    with c.when(later):
        c.call("memmove", buffer.address, buffer.address + _BUFFER_BYTES, later)


def mark(c: Code) -> Word:
    """Items only move down the list, so those at or above this mark are newer than it."""
    return current(c).count


def keep(c: Code, since: Word, pointer: Word) -> None:
    """Spare from the next `release` the buffer that `pointer` is in."""
    frame = current(c)
    for index in c.range(since, frame.count):
        buffer = buffer_at(frame, index)
        with c.when((buffer.start <= pointer) & (pointer <= buffer.end)):
            buffer.owner = 1


def release(c: Code, since: Word) -> None:
    """Free the buffers that are newer than a mark and were not kept."""
    frame = current(c)
    c.give_if(frame.count <= since)
    count = c.variable(since)
    for index in c.range(since, frame.count):
        buffer = buffer_at(frame, index)
        is_kept = buffer.owner
        with c.when(is_kept == 0):
            c.call("free", buffer.block)
        with c.when(is_kept):
            moved = buffer_at(frame, count.get())
            moved.block, moved.start, moved.end = buffer.block, buffer.start, buffer.end
            moved.owner = 0
            count.set(count.get() + 1)
    frame.count = count.get()


def stack_limit(c: Code) -> Word:
    """Return the address below which this thread's stack is too full for another call."""
    known = c.call("pthread_getspecific", _key(c, "castir_stack_key"))
    with c.when(known == 0, rarely=True):
        c.give(c.call("castir_measure_stack"))
    return known


def measure_stack(c: Code) -> Word:
    thread = c.call("pthread_self")
    size: Operand
    if sys.platform == "darwin":
        size = c.call("pthread_get_stacksize_np", thread)
        bottom = c.call("pthread_get_stackaddr_np", thread) - size
    else:
        attributes, extent = c.stack(128), c.stack(2 * WORD)
        c.give_if(c.call("pthread_getattr_np", thread, attributes).as_int())
        c.call("pthread_attr_getstack", attributes, extent, extent + WORD)
        c.call("pthread_attr_destroy", attributes)
        bottom, size = extent[0], extent[1]
    limit = bottom + (size > 2 * _STACK_MARGIN).select(_STACK_MARGIN, size >> 1)
    c.call("pthread_setspecific", _key(c, "castir_stack_key"), limit)
    return limit


def call_back(c: Code, function: Word, slots: Word) -> None:
    """Call a Python function with the address of its arguments and results."""
    state = c.call("PyGILState_Ensure").as_int()
    address = c.call("PyLong_FromVoidPtr", slots)
    result = c.variable(0)
    with c.when(address):
        result.set(c.call("PyObject_CallOneArg", function, address))
    c.call("Py_DecRef", address)
    c.call("Py_DecRef", result.get())
    c.call("PyGILState_Release", state)
    with c.when(result.get() == 0):
        c.call("castir_fault", SupportFault.PYTHON)


_KEYS = ("castir_frame_key", "castir_stack_key")


def add_to(module: Module) -> None:
    """Define this file's functions."""
    for key in _KEYS:
        module.add_word(key)
    module.add(initialize, run_in_frame, close_frame, fault, call_back, stack_limit, measure_stack)
    module.add(record, find, allocate, deallocate, mark, keep, release)
