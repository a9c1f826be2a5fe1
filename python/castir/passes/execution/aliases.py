"""What may happen to the memory behind a memref, through all its views and through calls."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from mlir import ir

from castir.casters.slots import AnyValue
from castir.passes.execution.survey import Survey, referent
from castir.passes.plain.reading import READERS, is_memref

# The ops of these dialects that are not READERS write their memrefs, but keep no pointer to them.
_WRITING_DIALECTS = ("memref.", "vector.", "affine.", "linalg.")
_YIELDS_RESULTS = {"scf.if", "scf.index_switch", "scf.execute_region"}


@dataclass
class Fate:
    """What may happen to some memory."""

    written: bool = False
    freed: bool = False
    escapes: bool = False
    """Its address may be kept where it cannot be followed."""
    returned: set[int] = field(default_factory=set)
    """The results of the function that may be views of it."""
    users: list[ir.Operation] = field(default_factory=list, compare=False)
    writes: list[tuple[ir.Operation, int]] = field(default_factory=list, compare=False)
    """The ops of this function that may write it or pass it to a call, and by which operand."""


class Aliases:
    """Follows memrefs through a module. `harmless` external functions neither write nor keep."""

    def __init__(self, survey: Survey, harmless: Collection[str] = ()) -> None:
        self.survey = survey
        self.harmless = harmless
        self.addresses_leak = bool(survey.find("llvm.inttoptr") or survey.declared)
        self.arguments: dict[str, dict[int, Fate]] = {name: {} for name in survey.defined}
        waiting = dict.fromkeys(survey.defined)
        while waiting:
            name, _ = waiting.popitem()
            arguments = enumerate(survey.defined[name].entry.arguments)
            fates = {i: self.fate(value) for i, value in arguments if is_memref(value)}
            if fates != self.arguments[name]:
                self.arguments[name] = fates
                waiting.update(dict.fromkeys(survey.callers[name]))

    def fate(self, memref: AnyValue) -> Fate:
        """Return what may happen to the memory of `memref`."""
        fate = Fate()
        seen: set[AnyValue] = {ir.Value(memref)}
        waiting = list(seen)
        while waiting:
            value = waiting.pop()
            for use in value.uses:
                user = use.owner.operation
                fate.users.append(user)
                views: Iterator[AnyValue] = map(
                    ir.Value, self._follow(value, user, use.operand_number, fate)
                )
                for view in views:
                    if view not in seen:
                        seen.add(view)
                        waiting.append(view)
        return fate

    def _follow(
        self, value: AnyValue, op: ir.Operation, place: int, fate: Fate
    ) -> Iterator[AnyValue]:
        """Record in `fate` what `op` does to its operand, and yield the views that it makes."""
        name = op.name
        if name in READERS or (name == "memref.copy" and place == 0):
            return
        if name == "func.return":
            fate.returned.add(place)
        elif name == "func.call":
            fate.writes.append((op, place))
            yield from self._follow_call(op, place, fate)
        elif name == "memref.dealloc":
            fate.freed = True
        elif name == "memref.extract_aligned_pointer_as_index":
            fate.written |= self.addresses_leak
            fate.escapes |= self.addresses_leak
        elif name.startswith(("scf.", "cf.")) or name == "memref.alloca_scope.return":
            yield from _destinations(value, op, place)
        else:
            views = [result for result in op.results if is_memref(result)]
            if not (views and name.startswith(("memref.", "arith.", "vector.", "builtin."))):
                fate.written = True
                fate.writes.append((op, place))
                stored = name == "memref.store" and place == 0
                fate.escapes |= stored or not name.startswith(_WRITING_DIALECTS)
            yield from views

    def _follow_call(self, call: ir.Operation, place: int, fate: Fate) -> Iterator[AnyValue]:
        callee = referent(call)
        if callee in self.arguments:
            inner = self.arguments[callee].get(place, Fate())
            fate.written |= inner.written
            fate.freed |= inner.freed
            fate.escapes |= inner.escapes
            yield from (call.results[index] for index in inner.returned)
        elif callee not in self.harmless:
            fate.written = True
            yield from filter(is_memref, call.results)


def _destinations(value: AnyValue, op: ir.Operation, place: int) -> list[AnyValue]:
    """Return where control flow may take an operand of `op`."""
    if op.name == "scf.for":
        place -= 3  # The bounds and the step come first.
    elif not len(op.regions) and not len(op.successors) and op.parent is not None:
        op = op.parent
        if op.name in _YIELDS_RESULTS:
            return [op.results[place]]
    if op.name == "scf.for":
        return [op.results[place], op.regions[0].blocks[0].arguments[place + 1]]
    blocks = [*op.successors, *(block for region in op.regions for block in region)]
    candidates = [*op.results, *(argument for block in blocks for argument in block.arguments)]
    return [other for other in candidates if ir.Type.__eq__(other.type, value.type)]
