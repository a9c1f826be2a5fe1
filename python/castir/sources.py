"""What is known of MLIR's text or bytecode before its parser sees it."""

import itertools
import math
import re

from castir.errors import CompileError

BYTECODE_MAGIC = b"ML\xefR"
MAX_NESTING = 1000

_NO_BRACKETS = re.compile(rb'"(?:[^"\\\n]++|\\.)*+"|//.*|->|[<>]=')
_STEPS = bytes.maketrans(b"([{<)]}>", b"\1\1\1\1\xff\xff\xff\xff")
_OTHERS = bytes(set(range(256)) - set(b"([{<)]}>"))
_MINUSES = re.compile(rb"-(?:\s*+-){%d}" % MAX_NESTING)
_ALIAS = re.compile(rb"^[ \t]*+([!#][\w$.-]++)[ \t]*+=(.*)", re.MULTILINE)
_DECIMAL = re.compile(rb"(?<![\w.])\d++\.\d*+(?:[eE][-+]?\d++)?")


def check_text(source: bytes, name: str) -> None:
    """Refuse text that would kill MLIR's parser, or overflow the stack of its passes."""
    if source.startswith(BYTECODE_MAGIC):
        return
    code = _NO_BRACKETS.sub(b"", source)
    steps = memoryview(code.translate(_STEPS, _OTHERS)).cast("b")
    if max(itertools.accumulate(steps, initial=0)) > MAX_NESTING:
        raise CompileError(f"{name} nests brackets more than {MAX_NESTING} deep")
    if _MINUSES.search(code) or _longest_alias_chain(code) > MAX_NESTING:
        raise CompileError(f"{name} nests negations or aliases more than {MAX_NESTING} deep")
    if any(kind in code for kind in (b"f4E2M1FN", b"f6E2M3FN", b"f6E3M2FN")):
        for literal in _DECIMAL.findall(code):
            if math.isinf(float(literal)):
                raise CompileError(
                    f"{name} has the literal {literal[:40].decode()}, which is infinite, and a "
                    "float type that has no infinity; write an infinity in hexadecimal"
                )


def _longest_alias_chain(code: bytes) -> int:
    depths: dict[bytes, int] = {}
    for alias, meaning in _ALIAS.findall(code):
        used = re.findall(rb"[!#][\w$.-]+", meaning)
        depths[alias] = 1 + max((depths.get(other, 0) for other in used), default=0)
    return max(depths.values(), default=0)
