"""Takes a module through the stages of the pipeline and through LLVM, to a `Program`."""

import re
from collections.abc import Callable, Collection, Mapping

from mlir import ir

from castir._native import engine
from castir.errors import CompileError
from castir.passes.execution import constants, duration
from castir.passes.execution.aliases import Aliases
from castir.passes.execution.faults import read_faults
from castir.passes.execution.legalize import protect_arguments
from castir.passes.execution.survey import (
    Survey,
    function_type,
    has_body,
    is_public,
    top_level,
)
from castir.passes.failures import where
from castir.passes.manager import Pass, run_passes
from castir.passes.plain.reading import is_memref
from castir.runtime import linker
from castir.runtime.program import Program, Routine
from castir.runtime.signature import Parameter, Signature, read_signature
from castir.runtime.stubs import PRELUDE, CannotCross, Stub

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
        self.types: dict[str, ir.FunctionType] = {}
        self.routines: dict[str, Routine] = {}
        self.stubs: dict[str, tuple[Stub, str]] = {}
        self.externals: dict[str, str] = {}
        self.foreign = self.keeps_memory = False

    def run_stage(self, name: str, passes: list[Pass]) -> None:
        """Run one stage of the pipeline."""
        if name == "dialects" and passes:
            self._read_signatures()
        if name == "numerics":
            # Whichever pass bufferizes them, be it the user's.
            for function, op in top_level(self.module, "func.func").items():
                if function in self.signatures and all(
                    p.dtype for p in self.signatures[function].arguments
                ):
                    protect_arguments(op)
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
        earlier = self.signatures
        # The user's own passes may have taken a function all the way to the LLVM dialect.
        finished = top_level(self.module, "llvm.func")
        self.signatures = {name: earlier[name] for name in earlier if name in finished}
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
        for name in self.callbacks:
            if name not in self.signatures or name in survey.defined:
                raise CompileError(
                    f"the module declares no external function {name!r} for the callback; "
                    f"it declares: {', '.join(survey.declared) or 'none'}"
                )
        constants.check_globals_fit(self.module)
        aliases = Aliases(survey, harmless=self.callbacks)
        constant_views = constants.guard_constants(survey, self.callbacks)
        short_sizes = duration.short_sizes(survey, self.callbacks)
        functions = top_level(self.module, "func.func")
        self.types |= {name: function_type(op) for name, op in functions.items()}
        for name, signature in self.signatures.items():
            routine = self._add_stub(name, signature)
            memrefs = {i for i, p in enumerate(signature.arguments) if p.form == "memref"}
            if name in survey.defined or name in self.callbacks:
                routine = routine._replace(constant=frozenset(constant_views.get(name, ())))
            if name not in survey.defined or routine.obstacle:
                everything = frozenset(memrefs)
                self.routines[name] = routine._replace(written=everything, returned=everything)
                continue
            fates = aliases.arguments[name]
            self.routines[name] = routine._replace(
                written=frozenset(i for i in memrefs if fates[i].written),
                returned=frozenset(i for i in memrefs if fates[i].returned),
                short_size=short_sizes[name],
            )
        linked = {name: op for name, op in survey.declared.items() if name not in self.callbacks}
        self.externals = {name: where(op.location) for name, op in linked.items()}
        self.keeps_memory = constants.keeps_buffers(self.module)
        casts = survey.find("builtin.unrealized_conversion_cast")
        self.foreign = (
            self.keeps_memory
            or any("memref" in str(list(self.types[name].results)) for name in linked)
            or bool(survey.find("llvm.func"))
            or any(is_memref(result) for cast in casts for result in cast.results)
        )
        self._prepare_symbols(functions)

    def _add_stub(self, name: str, signature: Signature) -> Routine:
        try:
            stub = Stub(signature, (list(self.types[name].inputs), list(self.types[name].results)))
        except CannotCross as reason:
            obstacle = f"Python has no value for {reason}"
            if name in self.callbacks:
                raise CompileError(f"{name} cannot be a callback: {obstacle}") from None
            return Routine(signature, obstacle=obstacle)
        self.stubs[name] = stub, name
        symbol = f"castir.entry.{len(self.stubs)}.{re.sub(r'[^0-9A-Za-z_]', '_', name)}"
        every_result = frozenset(range(len(signature.results)))
        return Routine(signature, symbol, stub.places, stub.slot_bytes, constant=every_result)

    def _prepare_symbols(self, functions: dict[str, ir.Operation]) -> None:
        """Rename what the C library or LLVM has too: a user's `exp` is not the one `math` calls."""
        own = {n: op for n, op in functions.items() if has_body(op) or n in self.callbacks}
        globals_ = top_level(self.module, "memref.global")
        own |= {name: op for name, op in globals_.items() if "initial_value" in op.attributes}
        for name, op in own.items():
            for attribute in ("llvm.emit_c_interface", "llvm.linkage"):
                if attribute in op.attributes:
                    del op.attributes[attribute]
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
            self.foreign,
            self.keeps_memory,
        )


def _keep_registered(before: Parameter, after: Parameter) -> Parameter:
    return before if before.dtype is not None and before.dtype.kind == "V" else after
