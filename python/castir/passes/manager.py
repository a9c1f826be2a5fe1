"""Runs pipelines that mix Python passes with MLIR's own."""

import contextlib
import difflib
import functools
import inspect
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from mlir import ir
from mlir.passmanager import PassManager

from castir._native import tooling
from castir.casters.handles import live_operation
from castir.errors import entry_point, is_internal
from castir.passes.failures import PassError, defining_files, save_reproducer
from castir.passes.folding import refuse_fatal_folds
from castir.passes.named import PythonPass, find_pass, python_passes, spelling, with_options
from castir.passes.named import register_pass as register_pass
from castir.passes.pipeline_text import Element, parse_pipeline

Pass: TypeAlias = "str | PythonPass | Sequence[Pass]"
Observer: TypeAlias = Callable[[str, ir.Operation], object]
_M = TypeVar("_M", bound=ir.Module | ir.Operation | ir.OpView)


@dataclass(frozen=True)
class _Nested:
    """Steps for each op of one name, with a Python pass among them."""

    anchor: str
    steps: "list[Step]"


# An Element is left to MLIR.
Step: TypeAlias = Element | _Nested | PythonPass


@entry_point
def run_passes(
    module: _M,
    *passes: Pass,
    verify: bool = True,
    after_each: Observer | None = None,
    reproducer: bool = True,
) -> _M:
    """Run `passes` on a module or an op, in place, and return it.

    A pass is a function of an `ir.Operation`, a pipeline string (which may name both MLIR's passes
    and registered Python ones) or a list of those. `verify` checks the IR before the first pass
    and after each. `after_each(name, op)` sees the IR after each pass. If a pass fails, the input
    is saved and the error gives a `castir-opt` command; `reproducer=False` spares that copy.

    >>> import castir as ct
    >>> with ct.Context():
    ...     module = ir.Module.parse("%unused = arith.constant 1 : i32")
    ...     len(ct.run_passes(module, "canonicalize").body.operations)
    0
    """
    op = live_operation(module)
    steps = plan(passes, op.name)
    with op.context, op.location:
        if verify:
            verify_ir(op, "the input of the pipeline does not verify")
        # A copy of an op that is not isolated would add uses to the values round it.
        original = op.clone(ip=False) if reproducer and tooling.is_isolated(op) else None
        try:
            Runner(verify, after_each).run(op, steps)
        except Exception as error:
            if original is not None:
                used = tooling.dialects_in(original.operation)
                dialects = [path for name, path in defining_files.items() if name in used]
                files = dict.fromkeys([*dialects, *_files(steps)])
                advice = save_reproducer(original.operation, _spell(steps), files)
                if isinstance(error, PassError):
                    error.reproducer = advice
                else:
                    error.add_note(advice)
            raise
    return module


def run_unverified(op: ir.Operation, *passes: Pass) -> None:
    """Run `passes` as part of another pass, whose own runner verifies and reports."""
    Runner(verify=False, is_trusted=True).run(op, plan(passes, op.name))


def verify_ir(op: ir.Operation, message: str) -> None:
    """Raise a PassError that starts with `message` unless `op` verifies."""
    try:
        op.verify()
    except ir.MLIRError as error:  # type: ignore[attr-defined]
        raise PassError.from_mlir(message, error.error_diagnostics) from None


def plan(passes: Iterable[Pass], anchor: str) -> list[Step]:
    """Resolve every name in `passes`, so that a misspelt one is found before anything runs."""
    steps: list[Step] = []
    for item in passes:
        if isinstance(item, str):
            elements = parse_pipeline(item)
            # As in mlir-opt, a pipeline may be wrapped in the name of the op that it runs on.
            if len(elements) == 1 and elements[0].name in (anchor, "any"):
                elements = elements if elements[0].nested is None else elements[0].nested
            steps += map(_resolve, elements)
        elif callable(item):
            steps.append(item)
        elif isinstance(item, list | tuple):
            steps += plan(item, anchor)
        else:
            raise TypeError(f"a pass is a function or a pipeline string, not {item!r}")
    return steps


def _resolve(element: Element) -> Step:
    if element.nested is not None:
        steps = [_resolve(inner) for inner in element.nested]
        is_native = all(isinstance(step, Element) for step in steps)
        return element if is_native else _Nested(element.name, steps)
    if tooling.is_pass(element.name):
        return element
    if function := find_pass(element.name):
        return with_options(element.name, function, element.options)
    close = difflib.get_close_matches(element.name, python_passes(), n=1)
    hint = f"; did you mean {close[0]!r}?" if close else ""
    raise ValueError(f"{element.name!r} does not refer to a registered pass or pipeline{hint}")


def _spell(steps: Iterable[Step]) -> str | None:
    words = []
    for step in steps:
        if isinstance(step, _Nested):
            word = (inner := _spell(step.steps)) and f"{step.anchor}({inner})"
        else:
            word = str(step) if isinstance(step, Element) else spelling(step)
        if word is None:
            return None
        words.append(word)
    return ",".join(words)


def _files(steps: Iterable[Step]) -> Iterator[str]:
    for step in steps:
        if isinstance(step, _Nested):
            yield from _files(step.steps)
        elif not isinstance(step, Element):
            function = inspect.unwrap(step.func if isinstance(step, functools.partial) else step)
            code = getattr(function, "__code__", None)
            if code and not is_internal(code) and os.path.isfile(code.co_filename):
                yield os.path.abspath(code.co_filename)


@dataclass
class Runner:
    """Runs planned steps on an op whose context is entered."""

    verify: bool = True
    after_each: Observer | None = None
    is_trusted: bool = False  # castir's own passes lower small floats before anything folds.

    def run(self, op: ir.Operation, steps: Iterable[Step]) -> None:
        """Run `steps`. Neighbours that are MLIR's share a pass manager, and so its analyses."""
        for _, group in itertools.groupby(steps, lambda step: isinstance(step, Element)):
            elements = []
            for step in group:
                if isinstance(step, Element):
                    elements.append(step)
                elif isinstance(step, _Nested):
                    for child in _children(op, step.anchor):
                        self.run(child, step.steps)
                else:
                    self._run_python(op, step)
            if self.after_each:
                for element in elements:
                    self._run_native(op, [element])
                    self.after_each(str(element), op)
            elif elements:
                self._run_native(op, elements)

    def _run_python(self, op: ir.Operation, function: PythonPass) -> None:
        name = spelling(function) or getattr(function, "__name__", repr(function))
        function(op)
        if self.verify:
            verify_ir(op, f"the IR does not verify after the pass {name}")
        self.finished(name, op)

    def finished(self, name: str, op: ir.Operation) -> None:
        """Note that the Python pass `name` has run."""
        if self.after_each:
            self.after_each(name, op)

    def pass_manager(self, op: ir.Operation) -> PassManager:
        """Return an empty pass manager for `op`."""
        manager = PassManager(op.name, op.context)
        manager.enable_verifier(self.verify)
        return manager

    def _run_native(self, op: ir.Operation, elements: list[Element]) -> None:
        if not self.is_trusted:
            refuse_fatal_folds(op)
        manager = self.pass_manager(op)
        for element in elements:
            if element.nested is None:
                tooling.add_pass(manager, element.name, element.options)
            else:
                manager.add(str(element))
        with _errors_of(op.context) as errors:
            try:
                manager.run(op)
                failed = bool(errors)
            except ir.MLIRError:  # type: ignore[attr-defined]
                failed = True
        if failed:
            raise PassError.from_mlir(f"the pipeline {','.join(map(str, elements))} failed", errors)


@contextlib.contextmanager
def _errors_of(context: ir.Context) -> Iterator[list[ir.DiagnosticInfo]]:
    """Collect errors in the bindings' place, who abort if a pass emits one and yet succeeds."""
    errors: list[ir.DiagnosticInfo] = []
    passes_on = context.emit_error_diagnostics

    def collect(diagnostic: ir.Diagnostic) -> bool:
        if diagnostic.severity != ir.DiagnosticSeverity.ERROR:
            return False
        errors.append(ir.DiagnosticInfo(diagnostic))
        return not passes_on

    # A thread of MLIR's would wait for the GIL to call `collect`.
    had_threads = tooling.has_threads(context)
    context.enable_multithreading(False)
    context.emit_error_diagnostics = True
    handler: Any = context.attach_diagnostic_handler(collect)
    try:
        yield errors
    finally:
        handler.detach()
        context.emit_error_diagnostics = passes_on
        context.enable_multithreading(had_threads)


def _children(op: ir.Operation, anchor: str) -> list[ir.Operation]:
    children = (child.operation for region in op.regions for block in region for child in block)
    return [c for c in children if c.name == anchor or (anchor == "any" and tooling.is_isolated(c))]
