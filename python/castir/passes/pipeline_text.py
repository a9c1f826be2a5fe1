"""Reads MLIR's pipeline syntax, so that Python passes can stand anywhere in it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_CLOSERS = {"(": ")", "{": "}", "[": "]"}
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|.""", re.DOTALL)
_ELEMENT = re.compile(r"([^\s,(){}]+)\s*(?:\{(.*)\}|\((.*)\))?", re.DOTALL)


@dataclass(frozen=True)
class Element:
    """A pass with its options, or the name of an op with the pipeline to run on each such op."""

    name: str
    options: str = ""
    nested: "tuple[Element, ...] | None" = None

    def __str__(self) -> str:
        if self.nested is not None:
            return f"{self.name}({','.join(map(str, self.nested))})"
        return f"{self.name}{{{self.options}}}" if self.options else self.name


def split(text: str, separators: str) -> Iterator[str]:
    """Split `text` at the separators that stand outside all brackets and quotes.

    >>> list(split("a{x=1,2}, f(b,c)", ","))
    ['a{x=1,2}', 'f(b,c)']
    """
    awaited: list[str] = []
    start = 0
    for match in _TOKEN.finditer(text + separators[0]):
        token = match[0]
        if token in _CLOSERS:
            awaited.append(_CLOSERS[token])
        elif token in _CLOSERS.values():
            if not awaited or awaited.pop() != token:
                raise ValueError(f"unbalanced {token!r} in the pipeline {text!r}")
        elif not awaited and token in separators:
            if part := text[start : match.start()].strip():
                yield part
            start = match.end()
    if awaited:
        raise ValueError(f"missing {awaited[-1]!r} in the pipeline {text!r}")


def parse_pipeline(text: str) -> tuple[Element, ...]:
    """Return the elements of a pipeline such as `cse,func.func(canonicalize{top-down})`."""
    elements = []
    for part in split(text, ","):
        if not (match := _ELEMENT.fullmatch(part)):
            raise ValueError(f"expected name, name{{options}} or op(passes), not {part!r}")
        name, options, nested = match.groups()
        elements.append(
            Element(name, options or "", None if nested is None else parse_pipeline(nested))
        )
    return tuple(elements)


def unquote(text: str) -> str:
    """Remove one pair of quotes or braces round an option's value."""
    return text[1:-1] if text[:1] + text[1:][-1:] in ("''", '""', "{}") else text
