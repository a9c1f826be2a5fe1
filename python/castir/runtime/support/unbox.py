"""Support code that checks an argument and writes it to its slot. No check stands elsewhere."""

from castir.runtime.support import layout
from castir.runtime.support.emitter import WORD, Code, Record, Word
from castir.runtime.support.layout import DYNAMIC, PACKED, Kind, Mismatch, Slot

_SWAPPED = ord(">")  # The machines that MLIR's wheels run on are little-endian.


def unbox(c: Code, argument: Word, address: Word, slots: Word, summary: Word) -> Word:
    """Return the `Mismatch`."""
    slot = Record(Slot._fields, address)
    place = slots + slot.offset
    with c.when(slot.kind < Kind.MEMREF):
        _unbox_scalar(c, argument, slot, place)
    _check_array(c, argument, slot)
    return _describe_array(c, argument, slot, place, Record(layout.SUMMARY, summary))


def _unbox_scalar(c: Code, number: Word, slot: Record, place: Word) -> None:
    kind = number.load(layout.TYPE)
    value = number + layout.VALUE
    with c.when(kind == slot.scalar_type):
        # An object is a whole number of words long. ml_dtypes leaves spare bits unspecified.
        place[0] = value[0] & slot.mask
        with c.when(slot.size > WORD):
            place[1] = value[1]
        c.give()
    real = c.variable(0)
    is_double = (kind == slot.float_type) | (kind == slot.float64_type)
    with c.when(is_double):
        real.set(value[0])
    with c.when(is_double == 0):
        with c.when(kind == slot.bool_type):
            place[0] = number == c.symbol("_Py_TrueStruct")
            c.give()
        with c.when(kind == slot.complex_type):
            place[0], place[1] = value[0], value[1]
            with c.when(slot.size == WORD):
                low, high = _narrow(c, value[0]), _narrow(c, value[1])
                place[0] = low | high * 2**32
            c.give()
        is_single = kind == slot.float32_type
        with c.when(is_single):
            single = c.define(f"load float, ptr {c.define(f'inttoptr i64 {value} to ptr')}")
            real.set(_bits(c, f"fpext float {single} to double"))
        with c.when(is_single == 0):
            whole = _whole_number(c, number, kind, slot)
            with c.when(slot.kind == Kind.INTEGER):
                place[0] = whole & slot.mask
                c.give()
            real.set(_bits(c, f"sitofp i64 {whole} to double"))
    place[0] = real.get()
    with c.when(slot.kind == Kind.FLOAT32):
        place[0] = _narrow(c, real.get())
    with c.when(slot.kind == Kind.SMALL_FLOAT):
        place[0] = _construct(c, real.get(), slot)
    c.give()


def _bits(c: Code, instruction: str) -> Word:
    return c.word(f"bitcast double {c.define(instruction)} to i64")


def _whole_number(c: Code, number: Word, kind: Word, slot: Record) -> Word:
    with c.when(kind != slot.int_type):
        c.give_if(slot.integer_base == 0, Mismatch.TYPE)
        c.give_if(c.call("PyType_IsSubtype", kind, slot.integer_base).as_int() == 0, Mismatch.TYPE)
    overflow = c.stack(WORD)
    whole = c.call("PyLong_AsLongLongAndOverflow", number, overflow)
    with c.when(whole == -1, rarely=True):
        _decline_on_error(c)
    is_outside = overflow.load(bits=32) | (whole < slot.lowest) | (whole > slot.highest)
    c.give_if(is_outside, Mismatch.TYPE)
    return whole


def _decline_on_error(c: Code) -> None:
    with c.when(c.call("PyErr_Occurred")):
        c.call("PyErr_Clear")
        c.give(Mismatch.TYPE)


def _construct(c: Code, double: Word, slot: Record) -> Word:
    """Have a small float's own class round a float64 that is within its range."""
    is_negative = double < 0
    limit = _bits(c, f"sitofp i64 {is_negative.select(slot.lowest * -1, slot.highest)} to double")
    c.give_if((double & (2**63 - 1)) > limit, Mismatch.TYPE)
    c.module.declarations["PyFloat_FromDouble"] = "declare i64 @PyFloat_FromDouble(double)"
    argument = c.define(f"bitcast i64 {double} to double")
    number = c.word(f"call i64 @PyFloat_FromDouble(double {argument})")
    _decline_on_error(c)
    scalar = c.call("PyObject_CallOneArg", slot.constructor, number)
    c.call("Py_DecRef", number)
    _decline_on_error(c)
    bits = scalar.load(layout.VALUE) & slot.mask
    c.call("Py_DecRef", scalar)
    return bits


def _narrow(c: Code, double: Word) -> Word:
    """Round a float64 to float32, both as bits. One that overflows is a mismatch."""
    single = c.define(f"fptrunc double {c.define(f'bitcast i64 {double} to double')} to float")
    bits = c.word(f"zext i32 {c.define(f'bitcast float {single} to i32')} to i64")
    was_finite = (double & (2**63 - 1)) < 0x7FF << 52
    c.give_if(((bits & (2**31 - 1)) == 0xFF << 23) & was_finite, Mismatch.TYPE)
    return bits


def _check_array(c: Code, array: Word, slot: Record) -> None:
    c.give_if(array.load(layout.TYPE) != c.symbol("PyArray_Type"), Mismatch.TYPE)
    dtype = array.load(layout.ARRAY_DTYPE)
    with c.when(dtype != slot.dtype, rarely=True):
        # One class is one scalar dtype, in either byte order. Others have no class in the slot.
        with c.when(slot.dtype_class == 0):
            is_equal = c.call("PyObject_RichCompareBool", dtype, slot.dtype, 2).as_int()
            _decline_on_error(c)
            c.give_if(is_equal != 1, Mismatch.DTYPE)
        with c.when(slot.dtype_class):
            kind = dtype.load(layout.TYPE)
            c.give_if((kind != slot.dtype_class) & (kind != slot.other_dtype_class), Mismatch.DTYPE)
            c.give_if(dtype.load(layout.DTYPE_BYTE_ORDER, 8) == _SWAPPED, Mismatch.BYTE_ORDER)


def _describe_array(c: Code, array: Word, slot: Record, place: Word, summary: Record) -> Word:
    shape, strides = array.load(layout.ARRAY_SHAPE), array.load(layout.ARRAY_STRIDES)
    rank = array.load(layout.ARRAY_RANK, 32) - (slot.lanes != 0)
    size, dimensions = slot.size, slot.address + slot.dimensions
    start, step = c.variable(place), c.variable(2)
    with c.when((rank != slot.rank) | (rank < 0), rarely=True):
        c.give_if((slot.rank != layout.UNRANKED) | (rank < 0), Mismatch.RANK)
        place[0], place[1] = rank, place + 2 * WORD
        start.set(place + 2 * WORD)
        step.set(0)  # One size and stride stand for all.
    descriptor = Record(layout.DESCRIPTOR, start.get())
    sizes_out = descriptor.address + WORD * len(layout.DESCRIPTOR)

    count, scattered = c.variable(1), c.variable(0)
    with c.when(slot.lanes, rarely=True):
        c.give_if(shape[rank] != slot.lanes, Mismatch.SHAPE)
        scattered.set((strides[rank] != slot.lane_size) & (slot.lanes > 1))
    for from_end in c.range(0, rank):
        axis = rank - from_end - 1
        extent, distance = shape[axis], strides[axis]
        wanted = dimensions + axis * step.get() * WORD
        c.give_if((wanted[0] != DYNAMIC) & (wanted[0] != extent), Mismatch.SHAPE)
        stride = c.variable((wanted[1] == PACKED).select(count.get(), wanted[1]))
        with c.when(wanted[1] == DYNAMIC):
            stride.set(distance // size)
        scattered.set(scattered.get() | ((stride.get() * size != distance) & (extent > 1)))
        sizes_out[axis], sizes_out[rank + axis] = extent, stride.get()
        count.set(count.get() * extent)
        with c.when(extent == 1, rarely=True):
            summary.has_unit_size |= wanted[0] == DYNAMIC
        summary.largest = (extent > summary.largest).select(extent, summary.largest)

    data, flags = array.load(layout.ARRAY_DATA), array.load(layout.ARRAY_FLAGS, 32)
    c.give_if((flags & slot.flags) != slot.flags, Mismatch.READ_ONLY)
    misaligned = data & slot.misalignment
    with c.when(misaligned | scattered.get(), rarely=True), c.when(count.get()):
        c.give(misaligned.select(Mismatch.ALIGNMENT, Mismatch.LAYOUT))
    summary.flags &= flags
    descriptor.allocated = array + 1
    descriptor.aligned, descriptor.offset = data - slot.start * size, slot.start
    return Word(c, str(Mismatch.NONE))
