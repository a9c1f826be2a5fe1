"""What is known of MLIR's text or bytecode before its parser sees it."""

import itertools
import re

from castir.errors import CompileError

BYTECODE_MAGIC = b"ML\xefR"
MAX_NESTING = 1000

_NO_BRACKETS = re.compile(rb'"(?:[^"\\\n]++|\\.)*+"|//.*|->|[<>]=')
_STEPS = bytes.maketrans(b"([{<)]}>", b"\1\1\1\1\xff\xff\xff\xff")
_OTHERS = bytes(set(range(256)) - set(b"([{<)]}>"))


def check_nesting(source: bytes, name: str) -> None:
    """Refuse text that would overflow the stack of MLIR's parser and passes, which recurse."""
    if source.startswith(BYTECODE_MAGIC):
        return
    steps = memoryview(_NO_BRACKETS.sub(b"", source).translate(_STEPS, _OTHERS)).cast("b")
    if max(itertools.accumulate(steps, initial=0)) > MAX_NESTING:
        raise CompileError(f"{name} nests brackets more than {MAX_NESTING} deep")
