"""Takes a module through the stages of the pipeline and through LLVM, to a `Program`."""

import re
from collections.abc import Callable, Collection, Mapping

from mlir import ir

from castir._native import engine
from castir.errors import CompileError
from castir.passes.execution import duration
from castir.passes.execution.aliases import Aliases
from castir.passes.execution.faults import read_faults
from castir.passes.execution.survey import (
    Survey,
    function_type,
    has_body,
    is_public,
    referent,
    static_bytes,
    top_level,
    where,
)
from castir.passes.manager import Pass, run_passes
from castir.runtime import linker
from castir.runtime.program import Program, Routine
from castir.runtime.signature import Parameter, Signature, read_signature
from castir.runtime.stubs import PRELUDE, CannotCross, Stub

_MOST_GLOBAL_BYTES = 2_000_000_000  # Code reaches its data by 32-bit offsets.
_OWN_PREFIX = "castir."
_RESERVED = ("llvm.", "castir_", "_mlir_", "__")


class Lowering:
    """One run of the compiler. It changes `module`, whose context must be entered."""

    def __init__(
        self,
        module: ir.Operation,
        callbacks: Collection[str],
        observe: Callable[[str, ir.Operation], object] | None = None,
    ) -> None:
        self.module = module
        self.callbacks = callbacks
        self.observe = observe
        self.signatures: dict[str, Signature] = {}
        self.routines: dict[str, Routine] = {}
        self.stubs: dict[str, tuple[Stub, str]] = {}
        self.externals: dict[str, str] = {}
        self.foreign = self.keeps_memory = False

    def run_stage(self, name: str, passes: list[Pass]) -> None:
        """Run one stage of the pipeline."""
        if name == "dialects" and passes:
            self._read_signatures()
        if name == "memory":
            self._summarize()
        if passes:
            run_passes(self.module, *passes)
        if name == "dialects":
            self._read_signatures()
        if self.observe:
            self.observe(name, self.module)

    def _read_signatures(self) -> None:
        """Read the signatures. A registered dtype is remembered from before its lowering."""
        earlier, self.signatures = self.signatures, {}
        self.types = {}
        for name, op in top_level(self.module, "func.func").items():
            if is_public(op) if has_body(op) else name in self.callbacks:
                signature = read_signature(op)
                before = earlier.get(name, signature)
                if list(map(len, before)) == list(map(len, signature)):
                    sides = zip(before, signature, strict=True)
                    signature = Signature(*(tuple(map(_keep_registered, *pair)) for pair in sides))
                self.signatures[name] = signature
                self.types[name] = function_type(op)

    def _summarize(self) -> None:
        """Record what the functions do, while their loops and memrefs can still be seen."""
        survey = Survey(self.module)
        unknown = [
            name for name in self.callbacks if name not in self.signatures or name in survey.defined
        ]
        if unknown:
            raise CompileError(
                f"the module declares no external function {unknown[0]!r} for the callback; "
                f"it declares: {', '.join(survey.declared) or 'none'}"
            )
        aliases = Aliases(survey, harmless=self.callbacks)
        constant = self._follow_constants(survey)
        short_sizes = duration.short_sizes(survey, self.callbacks)
        functions = top_level(self.module, "func.func")
        for number, (name, signature) in enumerate(self.signatures.items()):
            # The user's own passes may have taken it to the LLVM dialect.
            lowered = function_type(functions[name]) if name in functions else self.types[name]
            self.foreign |= name not in functions
            try:
                stub = Stub(signature, (list(lowered.inputs), list(lowered.results)))
            except CannotCross as reason:
                obstacle = f"Python has no value for {reason}"
                if name in self.callbacks:
                    raise CompileError(f"{name} cannot be a callback: {obstacle}") from None
                self.routines[name] = Routine(signature, obstacle=obstacle)
                continue
            memrefs = {i for i, p in enumerate(signature.arguments) if p.form == "memref"}
            fates = aliases.arguments.get(name)
            self.routines[name] = Routine(
                signature,
                f"castir.entry.{number}.{re.sub(r'[^0-9A-Za-z_]', '_', name)}",
                stub.places,
                stub.slot_bytes,
                frozenset(i for i in memrefs if fates is None or fates[i].written),
                frozenset(i for i in memrefs if fates is None or fates[i].returned),
                frozenset(
                    constant.get(name, ()) if name in functions else range(len(stub.results))
                ),
                short_sizes.get(name, duration.NEVER_SHORT),
            )
            self.stubs[name] = stub, name
        for name, op in survey.declared.items():
            if name not in self.callbacks:
                self.externals[name] = where(op)
                self.foreign |= "memref" in str(list(function_type(op).results))
        global_bytes = 0
        for op in top_level(self.module, "memref.global").values():
            kind = ir.MemRefType(ir.TypeAttr(op.attributes["type"]).value)
            self.keeps_memory |= "memref<" in str(kind.element_type)
            global_bytes += static_bytes(kind)
            if global_bytes > _MOST_GLOBAL_BYTES:
                raise CompileError(
                    f"{where(op)}error: the module's globals and constants exceed "
                    f"{_MOST_GLOBAL_BYTES:,} bytes; pass the largest as arguments"
                )
        self.foreign |= bool(survey.find("builtin.unrealized_conversion_cast"))
        self._prepare_symbols(functions)

    def _follow_constants(self, survey: Survey) -> dict[str, set[int]]:
        """Return the results and the callback arguments that may be views of constant globals.

        Such memory is read-only, so a write would end the process.
        """
        constants = {
            name
            for name, op in top_level(self.module, "memref.global").items()
            if "constant" in op.attributes
        }
        waiting = [
            (function.name, op.result)
            for function in survey.defined.values()
            for op in function.find("memref.get_global")
            if referent(op, "name") in constants
        ]
        if not waiting:
            return {}
        # External functions are trusted: most only read, and the module cannot say so.
        aliases = Aliases(survey, harmless=survey.declared)
        found = {name: set(range(len(self.signatures[name].arguments))) for name in self.callbacks}
        while waiting:
            name, value = waiting.pop()
            fate = aliases.fate(value)
            if fate.written and not fate.escapes and not _is_merged(fate.users):
                place = where(value.owner.operation)
                raise CompileError(
                    f"{place}error: {name} writes to a constant array; copy it first"
                )
            for index in fate.returned - found.setdefault(name, set()):
                found[name].add(index)
                waiting += [
                    (caller, call.results[index])
                    for caller in survey.callers[name]
                    for call in survey.defined[caller].find("func.call")
                    if referent(call) == name
                ]
        return found

    def _prepare_symbols(self, functions: dict[str, ir.Operation]) -> None:
        """Rename what the C library or LLVM has too: a user's `exp` is not the one `math` calls."""
        own = {n: op for n, op in functions.items() if has_body(op) or n in self.callbacks}
        globals_ = top_level(self.module, "memref.global")
        own |= {name: op for name, op in globals_.items() if "initial_value" in op.attributes}
        for name, op in own.items():
            if "llvm.emit_c_interface" in op.attributes:
                del op.attributes["llvm.emit_c_interface"]
            is_reserved = op.name == "func.func" and name.startswith(_RESERVED)
            if is_reserved or not name.isprintable() or linker.system_symbol(name):
                new = _OWN_PREFIX + name.replace("\0", "\\0")
                ir.SymbolTable.replace_all_symbol_uses(name, new, self.module)
                ir.SymbolTable.set_symbol_name(op, new)
                if name in self.stubs:
                    self.stubs[name] = self.stubs[name][0], new

    def to_llvm(self, opt_level: int) -> engine.LlvmModule:
        """Return the lowered module and its stubs as optimised LLVM IR."""
        self.faults = [
            fault._replace(function=fault.function.removeprefix(_OWN_PREFIX))
            for fault in read_faults(self.module)
        ]
        llvm = engine.LlvmModule(opt_level)
        try:
            llvm.add_operation(self.module)
            text = [PRELUDE]
            for name, (stub, symbol) in self.stubs.items():
                routine, found = self.routines[name], llvm.function_type(symbol)
                if name in self.callbacks:
                    text.append(stub.callback(symbol, routine.symbol) if found else "")
                elif found == stub.function_type:
                    text.append(stub.entry(routine.symbol, symbol))
                else:
                    obstacle = f"the passes left it as `{found}`, not `{stub.function_type}`"
                    self.routines[name] = Routine(routine.signature, obstacle=obstacle)
            llvm.add_text("".join(text))
            entries = (r.symbol for n, r in self.routines.items() if n not in self.callbacks)
            kept = ";".join(f"preserve-gv={symbol}" for symbol in entries)
            llvm.run_passes(f"internalize<{kept}>,globaldce,always-inline,default<O{opt_level}>")
        except RuntimeError as error:
            raise CompileError(f"the module cannot become LLVM IR: {error}") from None
        return llvm

    def finish(self, stages: Mapping[str, list[Pass]], opt_level: int) -> engine.LlvmModule:
        """Run `stages`, then LLVM's optimiser."""
        for name, passes in stages.items():
            self.run_stage(name, passes)
        return self.to_llvm(opt_level)

    def program(self, llvm: engine.LlvmModule) -> Program:
        """Generate the machine code."""
        try:
            object_file = llvm.emit(False)
        except RuntimeError as error:
            raise CompileError(f"LLVM cannot generate code for the module: {error}") from None
        return Program(
            object_file,
            {name: r for name, r in self.routines.items() if name not in self.callbacks},
            {name: r for name, r in self.routines.items() if name in self.callbacks},
            self.externals,
            self.faults,
            self.foreign or self.keeps_memory,
            self.keeps_memory,
        )


def _keep_registered(before: Parameter, after: Parameter) -> Parameter:
    return before if before.dtype is not None and before.dtype.kind == "V" else after


def _is_merged(users: list[ir.Operation]) -> bool:
    """Tell whether control flow mixes a memref with others, so that a write may be to those."""
    return any(op.name.startswith(("scf.", "cf.", "arith.select")) for op in users)
