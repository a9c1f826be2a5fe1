"""`compile`: from any module to Python callables."""

import ctypes
import functools
import os
import pickle
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from mlir import ir

from castir.dtypes.core import BY_NAME
from castir.errors import CompileError, entry_point
from castir.passes.manager import Pass
from castir.passes.named import find_pass, spelling
from castir.passes.registry import lower_dialects, lowerings, lowerings_for
from castir.runtime import cache as disk
from castir.runtime.library import Code, Library, Listing
from castir.runtime.program import Program
from castir.runtime.source import Source, bytecode, read_source

# The keys of `cpu_pipeline`. A hit in the cache imports none of its passes.
STAGES = (
    "dialects",
    "numerics",
    "tensors",
    "bufferize",
    "storage",
    "loops",
    "memory",
    "faults",
    "llvm",
)

Path: TypeAlias = str | os.PathLike[str]
Passes: TypeAlias = "Pass | Mapping[str, Pass]"


class _Options(NamedTuple):
    added: dict[str, list[Pass]]
    replaced: dict[str, list[Pass]]
    opt_level: int
    boundscheck: bool
    fastmath: bool
    callbacks: tuple[str, ...]

    def stages(self, module: ir.Operation) -> dict[str, list[Pass]]:
        from castir.passes.cpu import cpu_pipeline

        stages = cpu_pipeline(
            boundscheck=self.boundscheck, fastmath=self.fastmath, optimize=self.opt_level > 0
        )
        # A pass of the user's may make ops of a dialect that has a lowering.
        if not lowerings_for(module) and not (lowerings and "dialects" in self.added):
            stages["dialects"] = []
        stages |= self.replaced
        return {name: self.added.get(name, []) + passes for name, passes in stages.items()}

    def key(self, stages: Sequence[str]) -> object:
        """Return what the cache must know of these options, or None if it cannot."""
        spelt = [
            [_spell(given.get(name)) for given in (self.added, self.replaced)] for name in stages
        ]
        return None if any(None in pair for pair in spelt) else (spelt, *self[2:])


def _spell(passes: list[Pass] | None) -> str | None:
    """Return `passes` as text, or None if they run code that is not MLIR's or castir's."""
    if passes is None:
        return "default"
    words = [item if isinstance(item, str) else _spell_python(item) for item in passes]
    if None in words:
        return None
    text = repr(words)
    # Some of MLIR's passes read files, which the key does not cover.
    named = map(find_pass, re.findall(r"[\w.-]+", text))
    return None if "preload" in text or any(f and not _is_own(f) for f in named) else text


def _spell_python(item: Any) -> str | None:
    return _spell(list(item)) if isinstance(item, list | tuple) else spelling(item)


def _is_own(function: object) -> bool:
    return getattr(function, "__module__", "").startswith("castir.")


@entry_point
def compile(
    source: "ir.Module | ir.Operation | ir.OpView | str | bytes | os.PathLike[str]",
    *,
    passes: Passes = (),
    pipeline: "Passes | None" = None,
    opt_level: int = 3,
    shared_libs: Iterable[Path] = (),
    callbacks: Mapping[str, Callable[..., Any]] | None = None,
    boundscheck: bool = True,
    fastmath: bool = False,
    cache: bool = True,
) -> Library:
    """Compile a module for this CPU, and return its public functions as callables.

    `source` is a module, which is left as it is, or its text, its bytecode or the path of either.
    `passes` run first; as a dict, they run before the stages that it names. `pipeline` replaces
    the stages before "memory"; as a dict, those that it names. External functions come from
    `callbacks` (Python or ctypes functions), `shared_libs` and the C library.

    >>> library = compile('''
    ...     func.func @twice(%x: f32) -> f32 {
    ...       %y = arith.addf %x, %x : f32
    ...       return %y : f32
    ...     }''')
    >>> library.twice(21)
    np.float32(42.0)
    """
    if type(opt_level) is not int or not 0 <= opt_level <= 3:
        raise ValueError(f"opt_level must be 0, 1, 2 or 3, not {opt_level!r}")
    callbacks = dict(callbacks or {})
    for name, function in callbacks.items():
        if not isinstance(name, str) or not callable(function):
            raise TypeError(f"callbacks maps names to functions, not {name!r} to {function!r:.80}")
    in_python = sorted(n for n, f in callbacks.items() if not isinstance(f, ctypes._CFuncPtr))  # type: ignore[attr-defined]
    replaced = {} if pipeline is None else _by_stage(pipeline)
    if pipeline is not None and not isinstance(pipeline, Mapping):
        replaced = {name: [] for name in STAGES[: STAGES.index("memory")]} | {
            "loops": replaced.get("dialects", [])
        }
    options = _Options(
        _by_stage(passes), replaced, opt_level, bool(boundscheck), bool(fastmath), tuple(in_python)
    )
    one_path = isinstance(shared_libs, str | os.PathLike)
    libraries = list(map(_open_library, [shared_libs] if one_path else shared_libs))  # type: ignore[arg-type]
    saved = read_source(source)
    program = _build(saved, options, cache)
    code = Code(program, libraries, callbacks)
    return Library(program, code, functools.partial(_list, saved, options))


def _by_stage(passes: Passes) -> dict[str, list[Pass]]:
    if not isinstance(passes, Mapping):
        passes = {"dialects": passes} if passes else {}
    for name in passes:
        if name not in STAGES:
            raise ValueError(f"there is no stage {name!r}; the stages are {', '.join(STAGES)}")
    return {n: list(p) if isinstance(p, list | tuple) else [p] for n, p in passes.items()}


def _open_library(path: Path) -> ctypes.CDLL:
    name = os.fspath(path)
    try:
        return ctypes.CDLL(os.path.abspath(name) if os.path.isfile(name) else name)
    except OSError as error:
        raise CompileError(f"cannot load the shared library {name}: {error}") from None


def _lookup(key: str | None) -> Program | None:
    content = disk.read(key) if key else None
    return None if content is None else Program(*pickle.loads(content))


def _build(source: Source, options: _Options, use_cache: bool) -> Program:
    settings = options.key(STAGES) if use_cache else None
    registered = [d for d in BY_NAME.values() if d.kind == "V"]
    key = (
        disk.key((settings, registered, list(lowerings), *source[1:]), source.data)
        if settings
        else None
    )
    if program := _lookup(key):
        return program
    from castir.runtime.lowering import Lowering

    module = source.parse()
    with module.context:
        stages = options.stages(module)
        runs_users_code = not settings or lower_dialects in stages["dialects"]
        lowering = Lowering(module, options.callbacks)
        lowering.run_stage("dialects", stages.pop("dialects"))
        if runs_users_code:
            # That code may change, so the key is what it has made of the module.
            settings = options.key(STAGES[1:]) if use_cache else None
            key = disk.key((settings, lowering.signatures), bytecode(module)) if settings else None
            if program := _lookup(key):
                return program
        program = lowering.program(lowering.finish(stages, options.opt_level))
    # What a signature means must not hang on the dtypes that this process has registered.
    signatures = (routine.signature for routine in (program.functions | program.callbacks).values())
    dtypes = (p.dtype for signature in signatures for side in signature for p in side)
    if key and not any(d and d.kind == "V" for d in dtypes):
        disk.write(key, pickle.dumps(tuple(program)))
    return program


@entry_point
def _list(source: Source, options: _Options) -> Listing:
    from castir.runtime.lowering import Lowering

    module = source.parse()
    with module.context:
        stages = {"input": str(module)}
        lowering = Lowering(module, options.callbacks, lambda n, op: stages.update({n: str(op)}))
        llvm = lowering.finish(options.stages(module), options.opt_level)
    return Listing(stages, llvm.text(), llvm.emit(True).decode(errors="replace"))
