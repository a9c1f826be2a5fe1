"""Builds linalg's structured ops, whose bodies are Python functions of scalars."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, Self

from mlir import ir

from castir.builder import scalars
from castir.builder.scope import current_scope, make
from castir.builder.tensor.value import Tensor, empty, segments
from castir.builder.value_types import Shaped

# For each axis of an operand, the affine expression that indexes it: "d0", "0" or "d0 + d1".
Indices = Sequence[str]

# These do not say how many of their operands are inputs.
_UNSEGMENTED = frozenset({"linalg.reduce", "linalg.transpose", "linalg.broadcast"})


def loops(count: int) -> list[str]:
    """Return the names of the loops of an op."""
    return [f"d{number}" for number in range(count)]


def indexing_maps(count: int, operands: Sequence[Indices]) -> dict[str, ir.Attribute]:
    """Return the attribute that says how `count` loops index each operand."""
    head = ", ".join(loops(count))
    maps = ", ".join(f"affine_map<({head}) -> ({', '.join(indices)})>" for indices in operands)
    return {"indexing_maps": ir.Attribute.parse(f"[{maps}]")}


def generic_attributes(
    count: int, operands: Sequence[Indices], reduced: Collection[int] = ()
) -> dict[str, ir.Attribute]:
    """Return the attributes of a `linalg.generic` whose loops `reduced` are reductions."""
    kinds = ("reduction" if loop in reduced else "parallel" for loop in range(count))
    iterators = ", ".join(f"#linalg.iterator_type<{kind}>" for kind in kinds)
    return {
        **indexing_maps(count, operands),
        "iterator_types": ir.Attribute.parse(f"[{iterators}]"),
    }


def loop_index(loop: int) -> Any:
    """Return, in the body of an op, the counter of one of its loops."""
    dim = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), loop)
    return make(scalars.index, "linalg.index", (), {"dim": dim})


class Body:
    """The region of a structured op, which is built before the op's result types are known."""

    def __init__(self, operands: Sequence[Any]) -> None:
        self._outer = outer = current_scope()
        for operand in operands:
            outer.check(operand)
        self._holder = outer.emit("scf.execute_region", regions=1)
        self.block = self._holder.regions[0].blocks.append()
        self._scope = outer.nested(self.block)
        self._arguments = [self._add_argument(operand._element) for operand in operands]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._holder.erase()

    def _add_argument(self, element: Any) -> Any:
        argument = self.block.add_argument(self._scope.type(element), self._holder.location)
        return element._wrap(argument, self._scope)

    def trace(self, function: Callable[..., Sequence[Any]]) -> Sequence[Any]:
        """Call `function` on one element of each operand, and yield the values that it returns."""
        with self._scope:
            results = function(*self._arguments)
            self._scope.emit("linalg.yield", (), results)
        return results

    def finish(
        self, name: str, inputs: Sequence[Any], outputs: Sequence[Any], attributes: Any = None
    ) -> list[Any]:
        """Make the op, and return a result for each output that is a Tensor."""
        operands, scope = [*inputs, *outputs], self._outer
        for output in operands[len(self._arguments) :]:
            self._add_argument(output._element)
        attributes = dict(attributes or {})
        if name not in _UNSEGMENTED:
            attributes["operandSegmentSizes"] = segments(len(inputs), len(outputs))
        outputs = [output for output in outputs if isinstance(output, Tensor)]
        types = [Shaped(Tensor, output._element, output._dims) for output in outputs]
        made = scope.emit(name, [scope.type(t) for t in types], operands, attributes, regions=1)
        self.block.append_to(made.regions[0])
        results = [t._wrap(result, scope) for t, result in zip(types, made.results, strict=True)]
        for result, output in zip(results, outputs, strict=True):
            result._sizes = dict(output._sizes)
        return results


def structured(
    name: str,
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    function: Callable[..., Sequence[Any]],
    attributes: Any = None,
) -> list[Any]:
    """Insert an op. `function` takes an element of each operand, and gives one of each output."""
    with Body([*inputs, *outputs]) as body:
        body.trace(function)
        return body.finish(name, inputs, outputs, attributes)


def moved(name: str, source: Any, shape: Sequence[Any], attributes: Any = None) -> Any:
    """Insert an op that only moves the elements of `source`, to a new Tensor of this shape."""
    output = empty(shape, source._element)
    return structured(name, [source], [output], lambda x, _: [x], attributes)[0]


def filled(shape: Sequence[Any], value: Any) -> Any:
    """Return a Tensor whose every element is the scalar `value`."""
    return moved("linalg.fill", value, shape)


def tabulated(shape: Sequence[Any], function: Callable[..., Any]) -> Any:
    """Return the Tensor whose element at each position is `function(*position)`."""
    rank = len(shape)
    with Body([]) as body:
        (value,) = body.trace(lambda: [function(*map(loop_index, range(rank)))])
        attributes = generic_attributes(rank, [loops(rank)])
        return body.finish("linalg.generic", [], [empty(shape, value._element)], attributes)[0]
