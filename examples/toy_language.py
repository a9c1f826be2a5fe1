"""A front end for a small Lisp, on `ct.Builder`. It walks its own tree and keeps its locations."""

import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from mlir import ir

import castir as ct

PROGRAM = """\
(def fib (n) (if (< n 2) n (+ (fib (- n 1)) (fib (- n 2)))))
(def basel (n) (sum k 1 n (/ 1 (* k k))))
"""

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "<": operator.lt,
}


@dataclass
class Node:
    """A word, or a list of nodes in parentheses."""

    word: str
    parts: list["Node"]
    line: int
    column: int


def parse(source: str) -> list[Node]:
    def nodes(tokens: Iterator[Node]) -> Iterator[Node]:
        for token in tokens:
            if token.word == ")":
                return
            if token.word == "(":
                token.parts = list(nodes(tokens))
            yield token

    tokens = (
        Node(match[0], [], number, match.start() + 1)
        for number, line in enumerate(source.splitlines(), 1)
        for match in re.finditer(r"[()]|[^\s()]+", line)
    )
    return list(nodes(tokens))


def emit(b: ct.Builder, node: Node, names: dict[str, Any]) -> Any:
    def value(part: Node, **bound: Any) -> Any:
        return emit(b, part, names | bound)

    with ir.Location.file("program.toy", node.line, node.column):
        match node.parts:
            case []:
                return names[node.word] if node.word in names else ct.f64(float(node.word))
            case [Node("if"), test, then, otherwise]:
                return ct.cond(value(test), lambda: value(then), lambda: value(otherwise))
            case [Node("sum"), Node(name), first, last, term]:
                return ct.fori_loop(
                    ct.index(value(first)),
                    ct.index(value(last)) + 1,
                    lambda k, total: total + value(term, **{name: ct.f64(k)}),
                    0.0,
                )
            case [Node(symbol), left, right] if symbol in OPERATORS:
                return OPERATORS[symbol](value(left), value(right))
            case [Node(name), *arguments]:
                return b.call(name, *map(value, arguments))


def translate(source: str) -> ir.Module:
    with ct.Builder() as b:
        for definition in parse(source):
            _, name, parameters, body = definition.parts
            names = [parameter.word for parameter in parameters.parts]
            types = [ct.f64] * len(names)
            with b.function(name.word, *types, results=ct.f64, names=names) as arguments:
                ct.ret(emit(b, body, dict(zip(names, arguments, strict=True))))
    return b.module


module = translate(PROGRAM)
print(module)
library = ct.compile(module)
assert library.fib(20) == 6765
assert abs(library.basel(n=1000) - 3.141592653589793**2 / 6) < 1e-3
print("fib(20) =", library.fib(20), " basel(1000) =", library.basel(1000))
