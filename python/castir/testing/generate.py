"""Writes CHECK lines for IR, with variables in place of the names of values."""

import itertools
import re

_NAME = r"[-a-zA-Z0-9_$.]+"
# A string, which may hold anything, or the name of a value or a block.
_TOKEN = re.compile(rf'("(?:[^"\\]|\\.)*")|([%^]{_NAME})')
_SYMBOL = re.compile(rf'\s*(?:\w+\.)+\w*func (?:\w+ )*@(?:{_NAME}\(|"(?:[^"\\]|\\.)*"\()')
_RESULTS = re.compile(rf"\s*%{_NAME}(:\d+)?(, %{_NAME}(:\d+)?)* = ")
_SPECIAL = re.compile(r"\[(?=\[)|\{(?=\{)")


def generate_checks(subject: object, prefix: str = "CHECK", comment: str = "//") -> str:
    """Return CHECK lines that match `str(subject)`, whatever its values are called.

    >>> print(generate_checks("%0 = arith.constant 1 : i32\\n%1 = arith.addi %0, %0 : i32"))
    // CHECK: %[[V0:[-a-zA-Z0-9_$.]+]] = arith.constant 1 : i32
    // CHECK-NEXT: %[[V1:[-a-zA-Z0-9_$.]+]] = arith.addi %[[V0]], %[[V0]] : i32
    """
    checks = []
    variables = _Variables()
    follows = False
    for line in str(subject).split("\n"):
        if not line.strip() or line.lstrip().startswith("//"):
            follows = False
            continue
        directive = "-NEXT" if follows else ""
        variables.enter(line)
        # A label may hold no variables, so the signature goes on a line of its own.
        if label := _SYMBOL.match(line):
            checks.append(f"{comment} {prefix}-LABEL: {_literal(label[0].strip())}")
            directive, line = "-SAME", line[label.end() :]
        checks.append(f"{comment} {prefix}{directive}: {variables.substitute(line).strip()}")
        follows = True
    return "\n".join(checks)


def _literal(text: str) -> str:
    return _SPECIAL.sub(lambda match: f"{{{{\\{match[0]}}}}}", text)


class _Variables:
    """The FileCheck variable of each name in scope. Sibling regions use the same names again."""

    def __init__(self) -> None:
        self.known: dict[str, tuple[str, int]] = {}  # With the indentation of its scope.
        self.numbers = itertools.count()
        self.indent = 0

    def enter(self, line: str) -> None:
        text = line.lstrip()
        # A block's label stands out to the left of its ops.
        indent = len(line) - len(text) + 2 * text.startswith("^")
        if indent < self.indent:
            self.known = {name: item for name, item in self.known.items() if item[1] <= indent}
        self.indent = indent

    def substitute(self, line: str) -> str:
        results = _RESULTS.match(line)
        opens_region = line.rstrip().endswith("{")

        def replace(match: re.Match[str]) -> str:
            if (name := match[2]) is None:
                return match[0]
            if name in self.known:
                return f"{name[0]}[[{self.known[name][0]}]]"
            is_argument = opens_region and not (results and match.start() < results.end())
            variable = f"{'V' if name[0] == '%' else 'BB'}{next(self.numbers)}"
            self.known[name] = variable, self.indent + is_argument
            return f"{name[0]}[[{variable}:{_NAME}]]"

        # The comment after a block's label lists its predecessors.
        code = line.partition("  //")[0] if line.lstrip().startswith("^") else line
        return _TOKEN.sub(replace, _literal(code))
