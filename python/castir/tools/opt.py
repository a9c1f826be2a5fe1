"""`castir-opt`: mlir-opt for dialects and passes that are written in Python."""

import argparse
import codecs
import contextlib
import importlib
import importlib.util
import inspect
import io
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path

from mlir import ir
from mlir.passmanager import PassManager

import castir
from castir._native import tooling
from castir.errors import at_user_line
from castir.passes.failures import PassError
from castir.passes.manager import Runner, Step, plan
from castir.passes.named import python_passes
from castir.passes.pipeline_text import Element
from castir.sources import BYTECODE_MAGIC, check_text

MARKER = "// -----"

_SWITCHES = {
    "allow-unregistered-dialect": "accept ops of dialects that are not known",
    "emit-bytecode": "write bytecode instead of text",
    "list-passes": "list MLIR's passes, castir's and the loaded ones",
    "mlir-disable-threading": "accepted for mlir-opt's sake: threads are always off",
    "mlir-print-debuginfo": "print locations",
    "mlir-print-ir-after-all": "print the IR to stderr after each pass",
    "mlir-print-local-scope": "print attributes and types in place, without aliases",
    "mlir-print-op-generic": "print ops in the generic form",
    "mlir-use-nameloc-as-prefix": "name values after their locations",
    "no-implicit-module": "do not wrap the input in a module",
    "show-dialects": "list the dialects",
}
# The flags that take a value only after `=`, and what they mean without one.
_BARE = {
    "--split-input-file": MARKER,
    "--verify-diagnostics": "all",
    "--verify-each": "true",
}
_FALSE = ("false", "0")


def _parser() -> tuple[argparse.ArgumentParser, set[str]]:
    parser = argparse.ArgumentParser(
        "castir-opt",
        description="Parse MLIR, run passes and print the result.",
        epilog="Each pass is a flag too: --cse --canonicalize='top-down=false max-iterations=2'.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    actions = [
        add("input", nargs="?", default="-", help="text or bytecode (default: stdin)"),
        add("-o", dest="output", default="-", help="the file to write (default: stdout)"),
        add("--load", action="append", default=[], help="a Python file or module to import first"),
        add("-p", "--pass-pipeline", help="such as 'builtin.module(func.func(cse),my-pass{n=2})'"),
        add("--split-input-file", metavar="[=MARKER]", help=f"treat each part between {MARKER}"),
        add(
            "--verify-diagnostics", choices=("all", "only-expected"), help="check expected-* notes"
        ),
        add("--verify-each", default="true", metavar="[=false]", help="verify after each pass"),
        add("--mlir-elide-elementsattrs-if-larger", type=int, metavar="N"),
        *(add(f"--{name}", action="store_true", help=text) for name, text in _SWITCHES.items()),
    ]
    return parser, {"--help", *(flag for action in actions for flag in action.option_strings)}


def _parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    parser, known = _parser()
    own, passes = [], []
    for word in words:
        # LLVM's tools take one dash as well as two.
        flag, has_value, value = re.sub(r"^-(?=\w[\w-])", "--", word).partition("=")
        if flag.startswith("--") and flag not in known:
            passes.append(str(Element(flag[2:], value)))
        elif flag[2:] in _SWITCHES and value.lower() in (*_FALSE, "true", "1"):
            own += [] if value.lower() in _FALSE else [flag]
        elif flag in _BARE and not value:
            own.append(f"{flag}={_BARE[flag]}")
        else:
            own.append(flag + has_value + value)
    options = parser.parse_args(own)
    if passes and options.pass_pipeline is not None:
        raise ValueError(f"--pass-pipeline cannot be used with passes as flags (--{passes[0]})")
    options.passes = passes or [options.pass_pipeline or ""]
    return options


def load(name: str) -> None:
    """Import a Python file, or a module by its name, for the dialects and passes in it."""
    path = Path(name).resolve()
    if path.suffix != ".py":
        importlib.import_module(name)
        return
    if not path.is_file():
        raise FileNotFoundError(f"cannot load {name}: no such file")
    known = sys.modules.get(path.stem)
    if getattr(known, "__file__", None) == str(path):  # An earlier file imported it.
        return
    sys.path.append(str(path.parent))
    spec = importlib.util.spec_from_file_location(str(path) if known else path.stem, path)
    if spec and spec.loader:
        sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


def _parts(data: bytes, marker: str | None) -> Iterator[tuple[bytes, tuple[int, int]]]:
    """Yield each part of the input, padded to keep its line numbers, and where it starts."""
    if data.startswith(BYTECODE_MAGIC):
        yield data, (0, 0)
        return
    text = re.sub(b"\r\n?", b"\n", data.removeprefix(codecs.BOM_UTF8))
    lines = 0
    # A longer run of dashes is a ruler in a comment.
    for part in re.split(re.escape(marker.encode()) + b"(?!-)", text) if marker else [text]:
        yield b"\n" * lines + part, (lines + 1, len(marker) + 1) if marker and lines else (0, 0)
        lines += part.count(b"\n")


class _Session(Runner):
    """Takes each part of the input from text to text, in a context of its own."""

    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__(options.verify_each.lower() not in _FALSE)
        self.options = options
        self.failed = False

    def pass_manager(self, op: ir.Operation) -> PassManager:
        manager = super().pass_manager(op)
        if self.options.mlir_print_ir_after_all:
            manager.enable_ir_printing(
                large_elements_limit=self.options.mlir_elide_elementsattrs_if_larger,
                enable_debug_info=self.options.mlir_print_debuginfo,
                print_generic_op_form=self.options.mlir_print_op_generic,
            )
        return manager

    def finished(self, name: str, op: ir.Operation) -> None:
        if self.options.mlir_print_ir_after_all:
            text = self._text(op).decode().rstrip()
            print(
                f"// -----// IR Dump After {name} //----- //\n{text}\n", file=sys.stderr, flush=True
            )

    def _text(self, op: ir.Operation) -> bytes:
        text = io.BytesIO()
        op.print(
            file=text,
            binary=True,
            large_elements_limit=self.options.mlir_elide_elementsattrs_if_larger,
            enable_debug_info=self.options.mlir_print_debuginfo,
            print_generic_op_form=self.options.mlir_print_op_generic,
            use_local_scope=self.options.mlir_print_local_scope,
            use_name_loc_as_prefix=self.options.mlir_use_nameloc_as_prefix,
        )
        return text.getvalue() + b"\n"

    def process(self, name: str, source: bytes, start: tuple[int, int]) -> bytes:
        """Return the output for `source`, which is empty if that fails."""
        check_text(source, name)
        options, expects = self.options, self.options.verify_diagnostics
        with castir.Context(load_on_create_dialects=[]) as context:
            context.allow_unregistered_dialects = options.allow_unregistered_dialect
            context.emit_error_diagnostics = True
            tooling.print_op_on_diagnostic(context, not expects)
            file = tooling.open_source(context, name, source, bool(expects), expects != "all")
            op = output = None
            try:
                if (op := tooling.parse_source(file, not options.no_implicit_module)) is not None:
                    if op.location == ir.Location.file(name, 0, 0):  # An implicit module.
                        op.location = ir.Location.file(name, *start)
                    output = self._transform(op, plan(options.passes, op.name))
            finally:
                as_expected = tooling.close_source(file)
                if op is not None:
                    op.erase()
        self.failed |= not (as_expected if expects else output is not None)
        return output or b""

    def _transform(self, op: ir.Operation, steps: list[Step]) -> bytes | None:
        # MLIR's passes load the dialects that they need; a Python pass cannot say which those are.
        if not all(isinstance(step, Element) for step in steps):
            op.context.load_all_available_dialects()
        try:
            self.run(op, steps)
        except PassError as error:
            # MLIR's own diagnostics are out already.
            if not error.is_from_mlir:
                (error.location or op.location).emit_error(error.message)
            return None
        if not self.options.emit_bytecode:
            return self._text(op)
        bytecode = io.BytesIO()
        op.write_bytecode(bytecode)
        return bytecode.getvalue()


def _list_passes() -> None:
    tooling.print_passes()
    print("Python passes:")
    for name, function in sorted(python_passes().items()):
        summary = (inspect.getdoc(function) or "").partition("\n")[0]
        print(f"    --{name:<50} -   {summary}")


def _run(options: argparse.Namespace) -> bool:
    if options.list_passes:
        _list_passes()
        return True
    if options.show_dialects:
        print("Available Dialects:", ",".join(sorted(tooling.loaded_dialects(castir.Context()))))
        return True
    plan(options.passes, "builtin.module")  # A misspelt pass should not wait for stdin.
    is_piped = options.input == "-"
    data = sys.stdin.buffer.read() if is_piped else Path(options.input).read_bytes()
    session = _Session(options)
    name = "<stdin>" if is_piped else options.input
    outputs = [session.process(name, *part) for part in _parts(data, options.split_input_file)]
    output = f"{MARKER}\n".encode().join(outputs)
    if options.output == "-":
        sys.stdout.flush()
        with contextlib.suppress(BrokenPipeError):
            sys.stdout.buffer.write(output)
            sys.stdout.buffer.flush()
    elif not session.failed:
        Path(options.output).write_bytes(output)
    return not session.failed


def main(arguments: Sequence[str] | None = None) -> int:
    """Run castir-opt, and return its exit code."""
    try:
        options = _parse_arguments(sys.argv[1:] if arguments is None else arguments)
        for name in options.load:
            load(name)
        return 0 if _run(options) else 1
    except SystemExit as stop:  # argparse's code for a bad flag is 2, and mlir-opt's 1.
        return 1 if stop.code else 0
    except Exception as error:
        # A traceback helps only where it leads into the user's code.
        if at_user_line(error).__traceback__ or isinstance(error, SyntaxError):
            traceback.print_exception(error)
        else:
            print(f"castir-opt: error: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
