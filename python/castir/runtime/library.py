"""A loaded module, and its functions as Python callables."""

import builtins
import ctypes
import functools
import inspect
import linecache
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from castir._native import engine
from castir.errors import CompileError, at_user_line, traceback_at
from castir.passes.execution.faults import Fault
from castir.runtime import linker, support
from castir.runtime.arguments import adapt, view_arrays
from castir.runtime.entry import Entry, Target, fast_calls, forward_to
from castir.runtime.plans import pack_plan
from castir.runtime.program import Program, Routine
from castir.runtime.runner import runner_symbol
from castir.runtime.support.layout import Plan, SupportFault

_SUPPORT_FAULTS = {
    SupportFault.BAD_FREE: Fault(
        "ValueError", "memref.dealloc of an argument, a global or memory that is already freed"
    ),
    SupportFault.DEAD_RESULT: Fault("ValueError", "the function returns memory that it has freed"),
}


class Code:
    """Machine code in memory. Its functions, and results that are its globals, keep it alive."""

    def __init__(
        self, program: Program, libraries: Sequence[ctypes.CDLL], callbacks: Mapping[str, Any]
    ) -> None:
        self.faults = program.faults
        self.foreign, self.keeps_memory = program.foreign, program.keeps_memory
        self.needs_frame = False
        self._held: list[object] = [libraries, callbacks]
        symbols = {}
        for name, function in callbacks.items():
            if name in program.callbacks:
                from castir.runtime.callbacks import Callback

                self._held.append(Callback(name, program.callbacks[name], function))
                symbols[program.callbacks[name].symbol] = id(self._held[-1])
            else:
                symbols[name] = ctypes.cast(function, ctypes.c_void_p).value or 0
        in_libraries = functools.partial(linker.find_symbol, libraries=libraries)
        try:
            self.loaded: engine.LoadedCode = linker.load(
                program.object_file, symbols.get, self._support_symbol, in_libraries, runner_symbol
            )
        except linker.MissingSymbols as missing:
            lines = [
                f"{program.externals.get(name.removeprefix('_mlir_ciface_'), '')}"
                f"error: nothing defines the symbol {name!r}"
                for name in missing.names
            ]
            head = "the module does not link; define its symbols with callbacks= or shared_libs="
            raise CompileError("\n".join([head, *lines])) from None

    def _support_symbol(self, name: str) -> int:
        found = support.address(name) if name.startswith("castir_") else 0
        self.needs_frame |= bool(found)
        return found

    def raise_fault(self, number: int) -> NoReturn:
        """Raise the exception of a fault, with the kernel's line last in its traceback."""
        fault = self.faults[number] if number >= 0 else _SUPPORT_FAULTS[SupportFault(number)]
        where = f" (at {fault.file}:{fault.line})" if fault.file else ""
        try:
            raise getattr(builtins, fault.error)(fault.message + where)
        except Exception as error:
            error.__traceback__ = None
            if linecache.getline(fault.file, fault.line):
                error.__traceback__ = traceback_at(fault.file, fault.line, fault.function)
            raise


class _Caller:
    """Calls one routine. It is apart from `CompiledFunction`, so no cycle keeps the code alive."""

    def __init__(self, name: str, routine: Routine, code: Code) -> None:
        self.name, self.routine, self.code = name, routine, code

    def target(
        self,
        fallback: Callable[..., Any],
        exact: Sequence[type | None] = (),
        decline_contiguous: bool = False,
        decline_unit_sizes: bool = False,
    ) -> Target:
        routine, code = self.routine, self.code
        if routine.obstacle:
            return forward_to(fallback)
        plan = Plan(
            arguments=len(routine.signature.arguments),
            results=len(routine.signature.results),
            stub=code.loaded.address(routine.symbol),
            slot_bytes=routine.slot_bytes,
            needs_frame=code.needs_frame,
            foreign=code.foreign,
            keeps_memory=code.keeps_memory,
            short_size=routine.short_size,
            decline_contiguous=decline_contiguous,
            decline_unit_sizes=decline_unit_sizes,
        )
        return pack_plan(plan, routine, exact), fallback, code.raise_fault, code, routine

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        arguments, results = self.routine.signature
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        returned = tuple(result.text for result in results)
        return inspect.Signature(
            [inspect.Parameter(p.name, kind, annotation=p.text) for p in arguments],
            return_annotation=returned[0] if len(returned) == 1 else returned or None,
        )

    @functools.cached_property
    def exact(self) -> Entry:
        return Entry.of(self.target(_decline))

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        try:
            if self.routine.obstacle:
                raise TypeError(f"{self.name}() cannot be called: {self.routine.obstacle}")
            count = len(self.routine.signature.arguments)
            if len(args) + len(kwargs) != count:
                raise TypeError(
                    f"{self.name}{self.routine.signature} takes {count} "
                    f"argument{'s' * (count != 1)}, got {len(args) + len(kwargs)}"
                )
            if kwargs:
                args = self.signature.bind(*args, **kwargs).args
            result = self.exact(*view_arrays(self.routine, args))
            if result is NotImplemented:
                result = self.exact(*adapt(self.name, self.routine, self.exact._target[0], args))
            if result is NotImplemented:
                raise ValueError("another thread changed an argument during the call")
            return result
        except Exception as error:
            at_user_line(error)
            raise


def _decline(*args: object) -> Any:
    return NotImplemented


@fast_calls
class CompiledFunction(Entry):
    """A public function of a compiled module. It checks its arguments on every call."""

    def __init__(self, name: str, routine: Routine, code: Code) -> None:
        self.__name__ = self.__qualname__ = name
        self._caller = _Caller(name, routine, code)
        self._target = self._caller.target(self._caller)

    def target(
        self,
        fallback: Callable[..., Any],
        exact: Sequence[type | None] = (),
        decline_contiguous: bool = False,
        decline_unit_sizes: bool = False,
    ) -> Target:
        """Return a target for an `Entry`, which leaves what does not fit as it is to `fallback`.

        `exact[i]` is the only type that scalar i may have. `decline_contiguous` also leaves the
        calls whose arrays are all C-contiguous, and `decline_unit_sizes` those in which
        a dynamic size is 1.
        """
        return self._caller.target(fallback, exact, decline_contiguous, decline_unit_sizes)

    @property
    def __signature__(self) -> inspect.Signature:
        return self._caller.signature

    def __repr__(self) -> str:
        return f"<compiled function {self.__name__}{self._caller.routine.signature}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("machine code cannot be pickled or copied; compile its module again")


class Listing(NamedTuple):
    """The text of a module on its way to machine code."""

    stages: dict[str, str]
    llvm_ir: str
    assembly: str


class Library:
    """A compiled module. Each public function is an attribute, and an item: `library["name"]`."""

    def __init__(self, program: Program, code: Code, make_listing: Callable[[], Listing]) -> None:
        functions = {n: CompiledFunction(n, r, code) for n, r in program.functions.items()}
        vars(self).update(functions)
        self.__functions = functions
        self.__listing = functools.cache(make_listing)

    @functools.cached_property
    def stages(self) -> dict[str, str]:
        """The MLIR that went in, as "input", and after each stage. Asking runs the passes again."""
        return self.__listing().stages

    @functools.cached_property
    def llvm_ir(self) -> str:
        """The optimised LLVM IR."""
        return self.__listing().llvm_ir

    @functools.cached_property
    def assembly(self) -> str:
        """The assembly for this machine."""
        return self.__listing().assembly

    def __getitem__(self, name: str) -> CompiledFunction:
        if name not in self.__functions:
            known = ", ".join(self.__functions) or "none"
            raise KeyError(f"no public function is called {name!r}; the module has: {known:.400}")
        return self.__functions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.__functions)

    def __len__(self) -> int:
        return len(self.__functions)

    def __repr__(self) -> str:
        return f"<compiled module: {', '.join(self.__functions)}>"

    if TYPE_CHECKING:  # A real one would slow down every lookup.

        def __getattr__(self, name: str) -> CompiledFunction: ...
