"""FileCheck as an assertion."""

import contextlib
import inspect
import io
import sys
import tempfile
import tokenize
from pathlib import Path
from types import FrameType

from castir.errors import entry_point, is_internal


@entry_point
def filecheck(subject: object, checks: str | None = None, *options: str) -> None:
    """Raise an AssertionError unless `str(subject)` matches the CHECK lines in `checks`.

    Without `checks`, they are the `# CHECK` comments of the calling function. `options` are
    FileCheck's flags, such as `"--check-prefix=LOWERED"`.

    >>> filecheck("%0 = arith.addi %a, %a", "CHECK: addi %[[A:.*]], %[[A]]")
    """
    try:
        from filecheck.matcher import Matcher
        from filecheck.options import parse_argv_options
    except ImportError:
        raise ImportError("filecheck needs a package: pip install 'castir[testing]'") from None

    name = "checks"
    if checks is None:
        caller = sys._getframe()
        while is_internal(caller.f_code) and caller.f_back:
            caller = caller.f_back
        name, checks = caller.f_code.co_filename, _comments(caller)
    report = io.StringIO()
    with tempfile.TemporaryDirectory() as folder:
        input_file, check_file = Path(folder, "input"), Path(folder, "checks")
        input_file.write_text(str(subject), encoding="utf-8")
        check_file.write_text(checks + "\n", encoding="utf-8")
        words = ["filecheck", str(check_file), "--input-file", str(input_file), *options]
        with contextlib.redirect_stdout(report), contextlib.redirect_stderr(report):
            status = Matcher.from_opts(parse_argv_options(words)).run()
    if status:
        text = report.getvalue().replace(str(check_file), name).replace(str(input_file), "input")
        raise AssertionError(f"FileCheck failed:\n{text}")


def _comments(frame: FrameType) -> str:
    """Return the comments of the function that `frame` runs, each on its line of the file."""
    lines, start = inspect.findsource(frame)
    end = len(lines)
    if frame.f_code.co_name != "<module>":
        # Comments after the last statement belong to the function while they are indented.
        end = start + len(inspect.getblock(lines[start:]))
    kept = [""] * end
    for token in tokenize.generate_tokens(iter(lines).__next__):
        if token.type == tokenize.COMMENT and start < token.start[0] <= end:
            kept[token.start[0] - 1] = token.string
    return "\n".join(kept)
