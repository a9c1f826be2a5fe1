"""Shows the modules and ops of a Context as highlighted IR in a notebook."""

import re
from typing import Any

from mlir import ir

from castir.casters.context import Context

MAX_LINES = 2000  # A notebook saves what it shows.

# Mid tones, which can be read on a light page and on a dark one.
_TOKENS = {
    "symbol": (r'@(?:"(?:[^"\\\n]|\\.)*"|[\w$.-]+)', "color:#b8860b;font-weight:bold"),
    "text": (r'"(?:[^"\\\n]|\\.)*"', "color:#c4553d"),
    "comment": (r"//.*", "color:#888"),
    "value": (r"[%^][\w$.#-]+", "color:#3b82c4"),
    "type": (
        r"![\w.]+|\b(?:tensor|memref|vector|complex|tuple)(?=<)"
        r"|(?:\b|(?<=x))(?:[su]?i\d+|bf16|f\d+\w*|index)\b(?!\.)",
        "color:#2a9d78",
    ),
    "op": (r"(?<![#\w])(?:[a-z_]\w*(?:\.\w+)+|module\b|return\b|call\b)", "color:#9b5fc0"),
}
_TOKEN = "|".join(f"(?P<{kind}>{pattern})" for kind, (pattern, _) in _TOKENS.items())


def highlight(op: Any) -> str:
    """Return the IR of `op` as HTML, without the data of large constants."""
    import html

    def mark(match: re.Match[str]) -> str:
        text, kind = html.escape(match[0]), match.lastgroup
        return f'<span style="{_TOKENS[kind][1]}">{text}</span>' if kind else text

    lines = op.get_asm(large_elements_limit=64, large_resource_limit=256).splitlines()
    if len(lines) > MAX_LINES:
        lines[MAX_LINES:] = [f"// and {len(lines) - MAX_LINES} more lines"]
    body = re.sub(f"{_TOKEN}|[<>&'\"]", mark, "\n".join(lines))
    return f'<pre style="line-height:1.3">{body}</pre>'


def _as_html(subject: ir.Module | ir.Operation | ir.OpView) -> str | None:
    return highlight(subject.operation) if isinstance(subject.context, Context) else None


# An ir.Module cannot be subclassed, so upstream's classes get IPython's hook.
for _class in (ir.Module, ir.Operation, ir.OpView):
    setattr(_class, "_repr_html_", _as_html)  # noqa: B010
