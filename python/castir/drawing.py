"""A function's data flow as an SVG picture."""

import html
from dataclasses import dataclass, field
from typing import Any

from mlir import ir

from castir.builder.functions import Function
from castir.casters.handles import live_operation
from castir.errors import entry_point

__all__ = ["Graph", "draw"]

MAX_OPS, MAX_DEPTH = 2000, 100  # Nobody can read a larger picture.

_CHARACTER, _LINE, _GAP, _ROW_GAP, _LONGEST = 7.3, 24, 12, 22, 48
_ARROW = 'fill="none" stroke="#5b6b7d" marker-end="url(#arrow)"'
_FILLS = {"argument": "#fdf0d5", "op": "#e3eefa", "region": "#f5f5f5"}


class _Box:
    """An op or a block argument. An op with regions holds rows of boxes."""

    def __init__(self, label: str, kind: str, rows: list[list["_Box"]]) -> None:
        self.label = label if len(label) <= _LONGEST else label[: _LONGEST - 1] + "…"
        self.kind, self.rows = kind, rows
        self.x = self.y = 0.0
        self.width: float = max([_CHARACTER * len(self.label), *map(_width, rows)]) + 2 * _GAP
        self.height: float = _LINE + sum(_height(row) + _ROW_GAP for row in rows)

    def place(self, x: float, y: float) -> list["_Box"]:
        """Put the box and what it holds at a position, and return them all."""
        self.x, self.y, placed = x, y, [self]
        y += _LINE + _ROW_GAP / 2
        for row in self.rows:
            left = x + (self.width - _width(row)) / 2
            for box in row:
                placed += box.place(left, y)
                left += box.width + _GAP
            y += _height(row) + _ROW_GAP
        return placed


def _width(row: list[_Box]) -> float:
    return sum(box.width + _GAP for box in row) - _GAP


def _height(row: list[_Box]) -> float:
    return max(box.height for box in row)


class _Layout:
    """Puts each op one row below the lowest op of its block that it, or its body, depends on."""

    def __init__(self) -> None:
        self.makers: dict[Any, _Box] = {}
        self.uses: list[tuple[Any, _Box]] = []
        self._count = 0

    def op(self, op: Any, depth: int = 0) -> _Box:
        self._count += 1
        if self._count > MAX_OPS or depth > MAX_DEPTH:
            raise ValueError(f"cannot draw more than {MAX_OPS} ops, or regions {MAX_DEPTH} deep")
        blocks = [self._block(block, depth) for region in op.regions for block in region]
        rows = blocks[0] if blocks else []
        if len(blocks) > 1:  # Alternatives stand side by side.
            rows = [[_Box("", "region", inner) for inner in blocks]]
        box = _Box(_label(op), "region" if rows else "op", rows)
        self.makers.update((ir.Value(result), box) for result in op.results)
        self.uses += [(ir.Value(operand), box) for operand in op.operands]
        return box

    def _block(self, block: ir.Block, depth: int) -> list[list[_Box]]:
        levels: dict[_Box, int] = {}
        for number, argument in enumerate(block.arguments):
            place = argument.location
            name = place.name_str if place.is_a_name() else f"arg{number}"
            box = self.makers[ir.Value(argument)] = _Box(f"{name}: {argument.type}", "argument", [])
            levels[box] = 0
        for op in block:
            first_use = len(self.uses)
            box = self.op(op.operation, depth + 1)
            sources = (self.makers.get(value) for value, _ in self.uses[first_use:])
            # An op without results acts by its effects, so it stays below all that came before.
            above = [levels[s] for s in sources if s in levels] if op.results else levels.values()
            levels[box] = max(above, default=-1) + 1
        rows: list[list[_Box]] = [[] for _ in range(max(levels.values(), default=-1) + 1)]
        for box, level in levels.items():
            rows[level].append(box)
        return rows


def _label(op: Any) -> str:
    attributes = op.attributes
    if op.name == "arith.constant" and not isinstance(op.result.type, ir.ShapedType):
        return str(attributes["value"])
    named = [attributes[key] for key in ("sym_name", "callee") if key in attributes]
    types = ", ".join(map(str, op.results.types))
    names = [f"@{name.value}" for name in named if hasattr(name, "value")]
    return " ".join([op.name, *names]) + (f": {types}" if types else "")


def _svg(op: Any) -> str:
    layout = _Layout()
    top = layout.op(op)
    shapes: list[str] = []
    labels: list[str] = []
    for box in top.place(1, 1):
        (labels if box.kind != "region" else shapes).append(
            f'<rect x="{box.x:.0f}" y="{box.y:.0f}" width="{box.width:.0f}" '
            f'height="{box.height:.0f}" rx="5" fill="{_FILLS[box.kind]}" stroke="#8a94a0"/>'
        )
        text = html.escape("".join(c if c.isprintable() else repr(c)[1:-1] for c in box.label))
        if text:
            labels.append(f'<text x="{box.x + _GAP:.0f}" y="{box.y + 16:.0f}">{text}</text>')
    for value, user in layout.uses:
        if maker := layout.makers.get(value):
            x, y = round(maker.x + maker.width / 2), maker.y + maker.height
            to_x, to_y = round(user.x + user.width / 2), user.y
            # A long arrow bends aside, so as not to hide behind the boxes between its ends.
            span = to_y - y
            bend = 0 if span < 2 * _ROW_GAP else min(round(maker.width / 2 + span / 2), x)
            turns = f"{x - bend} {y + span / 2} {to_x - bend} {to_y - span / 2}"
            shapes.append(f'<path d="M{x} {y}C{turns} {to_x} {to_y}" {_ARROW}/>')
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{top.width + 2:.0f}" '
            f'height="{top.height + 2:.0f}" font-family="monospace" font-size="12">',
            '<marker id="arrow" markerWidth="6" markerHeight="6" refX="6" refY="3" orient="auto">'
            '<path d="M0 0L6 3L0 6z" fill="#5b6b7d"/></marker>',
            *shapes,
            *labels,
            "</svg>",
        ]
    )


@dataclass(frozen=True)
class Graph:
    """A picture of IR. A notebook shows it, and `svg` is its text."""

    svg: str = field(repr=False)

    def _repr_svg_(self) -> str:
        return self.svg


@entry_point
def draw(subject: Any, /, *examples: Any, **keywords: Any) -> Graph:
    """Draw the data flow of a `ct.func` or `ct.jit` function, a module or an op.

    Regions are boxes around their ops. A generic function needs examples, as for its `build`.
    """
    if hasattr(subject, "build"):
        subject = subject.build(*examples, **keywords)
    op = live_operation(subject.op if isinstance(subject, Function) else subject)
    inner = list(op.regions[0].blocks[0]) if op.name == "builtin.module" else []
    return Graph(_svg(inner[0].operation if len(inner) == 1 else op))
