"""Support code that makes a Python object of a result. Each function gives 0 on failure."""

from castir.runtime.support import frames, layout
from castir.runtime.support.emitter import WORD, Code, Operand, Record, Word
from castir.runtime.support.layout import Kind, Slot, SupportFault

_C_ORDER = 0


def box(c: Code, address: Word, slots: Word, frame: Word, code_owner: Word) -> Word:
    slot = Record(Slot._fields, address)
    place = slots + slot.offset
    with c.when(slot.scalar_type):
        # Not PyArray_Scalar, which gives Python's numbers for some of ml_dtypes' types.
        scalar = c.call("PyType_GenericAlloc", slot.scalar_type, 0)
        c.give_if(scalar == 0)
        value = scalar + layout.VALUE
        value[0] = place[0] & slot.mask
        with c.when(slot.size > WORD):
            value[1] = place[1]
        c.give(scalar)
    with c.when((slot.kind != Kind.MEMREF) & (slot.kind != Kind.TENSOR)):
        with c.when(slot.rank == 0):
            c.give(c.call("PyArray_Scalar", place, slot.dtype, 0))
        shape = c.stack(WORD * layout.MAX_RANK)
        for axis in c.range(0, slot.rank):
            shape[axis] = (address + slot.dimensions)[axis * 2]
        c.give(_copy(c, _view(c, slot, slot.rank, shape, 0, place, 0)))
    is_unranked = slot.rank == layout.UNRANKED
    rank, descriptor = is_unranked.select(place[0], slot.rank), is_unranked.select(place[1], place)
    array = c.call("castir_box_array", address, rank, descriptor, frame, code_owner)
    with c.when(is_unranked):
        c.call("free", descriptor)
    return array


def box_array(c: Code, address: Word, rank: Word, memref: Word, call: Word, code: Word) -> Word:
    slot, descriptor = Record(Slot._fields, address), Record(layout.DESCRIPTOR, memref)
    allocated = descriptor.allocated
    owner, flags, is_shared = c.variable(code), c.variable(slot.flags), c.variable(1)
    with c.when((allocated & 1) & (allocated != layout.GLOBAL_MEMORY)):
        owner.set(allocated - 1)
        flags.set(owner.get().load(layout.ARRAY_FLAGS, 32) & layout.WRITEABLE)
    with c.when((allocated & 1) == 0):
        buffer = _heap_buffer(c, Record(frames.FRAME, call), allocated)
        is_shared.set(buffer.owner)
        with c.when(buffer.owner == 0):
            buffer.owner = c.call("PyCapsule_New", buffer.block, 0, c.symbol("castir_free_capsule"))
            c.give_if(buffer.owner == 0)
        owner.set(buffer.owner)
        flags.set(layout.WRITEABLE)

    sizes = memref + WORD * len(layout.DESCRIPTOR)
    shape, strides = (c.stack(WORD * (layout.MAX_RANK + 1)) for _ in range(2))
    axes = (rank < layout.MAX_RANK).select(rank, layout.MAX_RANK)  # NumPy refuses any more.
    for axis in c.range(0, axes):
        shape[axis], strides[axis] = sizes[axis], sizes[rank + axis] * slot.size
    shape[axes], strides[axes] = slot.lanes, slot.lane_size
    data = descriptor.aligned + descriptor.offset * slot.size
    array = _view(c, slot, rank + (slot.lanes != 0), shape, strides, data, flags.get())
    # A tensor is a value: changing one result must change nothing else.
    with c.when((slot.kind == Kind.TENSOR) & (is_shared.get() != 0)):
        c.give(_copy(c, array))
    c.call("Py_IncRef", owner.get())
    with c.when(c.call("PyArray_SetBaseObject", array, owner.get()).as_int(), rarely=True):
        c.call("Py_DecRef", array)
        c.give(0)
    return array


def _heap_buffer(c: Code, frame: Record, allocated: Word) -> Record:
    found = c.variable(c.call("castir_find", frame.address, allocated))
    with c.when(found.get() == 0, rarely=True):
        with c.when(frame.foreign):
            found.set(c.call("castir_record", frame.address, allocated, allocated, allocated))
        with c.when(found.get() == 0):
            frame.fault = SupportFault.DEAD_RESULT
            c.give(0)
    return Record(frames.BUFFER, found.get())


def _view(
    c: Code, slot: Record, rank: Word, shape: Word, strides: Operand, data: Word, flags: Operand
) -> Word:
    c.call("Py_IncRef", slot.dtype)
    kind = c.symbol("PyArray_Type")
    array = c.call("PyArray_NewFromDescr", kind, slot.dtype, rank, shape, strides, data, flags, 0)
    c.give_if(array == 0)
    return array


def _copy(c: Code, view: Word) -> Word:
    array = c.call("PyArray_NewCopy", view, _C_ORDER)
    c.call("Py_DecRef", view)
    return array


def free_capsule(c: Code, capsule: Word) -> None:
    c.call("free", c.call("PyCapsule_GetPointer", capsule, 0))
