"""Support code for the call itself: CPython's vectorcall slot of every compiled function."""

from castir.runtime.support import box, frames, layout, unbox
from castir.runtime.support.emitter import WORD, Code, Module, Record, Word
from castir.runtime.support.layout import PLAN_BYTES, SLOT_BYTES, Plan, SupportFault

_DECLINED = 1  # No object has this address.
_COUNT = 2**63 - 1  # The top bit of a vectorcall's count is a flag.


def vectorcall(c: Code, entry: Word, arguments: Word, count: Word, keywords: Word) -> Word:
    held = entry.load(layout.VALUE)
    held[0] += 1  # Another thread may give the entry a new target while this one runs.
    target = Record(layout.TARGET, held + layout.TUPLE_ITEMS)
    plan = Record(Plan._fields, target.plan + layout.BYTES_DATA)
    result = c.variable(_DECLINED)
    with c.when((keywords == 0) & ((count & _COUNT) == plan.arguments)):
        result.set(c.call("castir_try_call", target.address, plan.address, arguments))
    with c.when(result.get() == _DECLINED, rarely=True):
        result.set(c.call("PyObject_Vectorcall", target.fallback, arguments, count, keywords))
    with c.when(held[0] == 1, rarely=True):
        c.call("Py_DecRef", held)
        c.give(result.get())
    held[0] -= 1
    return result.get()


def try_call(c: Code, target_address: Word, plan_address: Word, arguments: Word) -> Word:
    target, plan = Record(layout.TARGET, target_address), Record(Plan._fields, plan_address)
    slots = c.stack(plan.slot_bytes)
    summary = Record(layout.SUMMARY, c.stack(WORD * len(layout.SUMMARY)))
    summary.largest, summary.flags, summary.has_unit_size = 0, plan.decline_contiguous, 0
    for index in c.range(0, plan.arguments):
        slot = plan_address + PLAN_BYTES + index * SLOT_BYTES
        c.give_if(c.call("castir_unbox", arguments[index], slot, slots, summary.address), _DECLINED)
    c.give_if(summary.flags & layout.C_CONTIGUOUS, _DECLINED)
    c.give_if(summary.has_unit_size & plan.decline_unit_sizes, _DECLINED)

    frame = frames.open_frame(c)
    frame.foreign = plan.foreign
    thread = c.variable(0)
    with c.when(summary.largest > plan.short_size):
        thread.set(c.call("PyEval_SaveThread"))
    needs_frame = plan.needs_frame
    with c.when(needs_frame):
        c.call("castir_run_in_frame", frame.address, plan.stub, slots)
    with c.when(needs_frame == 0):
        c.call(plan.stub, slots)
    with c.when(thread.get()):
        c.call("PyEval_RestoreThread", thread.get())

    result = c.variable(0)
    with c.when(frame.fault == SupportFault.NONE):
        result.set(c.call("castir_box_results", plan_address, slots, frame.address, target.owner))
    with c.when(needs_frame | frame.count):
        c.call("castir_close_frame", frame.address, plan.keeps_memory)
    is_unraised = (frame.fault != SupportFault.NONE) & (frame.fault != SupportFault.PYTHON)
    with c.when(is_unraised, rarely=True):
        number = c.call("PyLong_FromLongLong", frame.fault)
        c.give_if(number == 0)
        result.set(c.call("PyObject_CallOneArg", target.raise_fault, number))
        c.call("Py_DecRef", number)
    return result.get()


def box_results(c: Code, plan_address: Word, slots: Word, frame: Word, owner: Word) -> Word:
    plan = Record(Plan._fields, plan_address)
    with c.when(plan.results == 0):
        c.call("Py_IncRef", c.symbol("_Py_NoneStruct"))
        c.give(c.symbol("_Py_NoneStruct"))
    first = plan_address + PLAN_BYTES + plan.arguments * SLOT_BYTES
    with c.when(plan.results == 1):
        c.give(c.call("castir_box", first, slots, frame, owner))
    results = c.call("PyTuple_New", plan.results)
    c.give_if(results == 0)
    for index in c.range(0, plan.results):
        item = c.call("castir_box", first + index * SLOT_BYTES, slots, frame, owner)
        with c.when(item == 0, rarely=True):
            c.call("Py_DecRef", results)
            c.give(0)
        c.call("PyTuple_SetItem", results, index, item)
    return results


def write_support() -> str:
    """Return all the support code, as LLVM IR."""
    module = Module()
    frames.add_to(module)
    module.add(vectorcall, unbox.unbox, box_results, box.box, box.box_array, box.free_capsule)
    module.add(try_call, attributes='"probe-stack"="inline-asm"')
    return module.text()
