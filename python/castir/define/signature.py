"""The types and attributes that an op may have: one set of rules for building and verifying."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from mlir import ir

from castir.define.bases import type_arguments
from castir.define.codecs import as_type
from castir.define.constraints import Bindings, Mismatch
from castir.define.fields import AttributeField, Field, ValueField, read_field
from castir.define.members import declared_fields

Attributes: TypeAlias = Mapping[str, ir.Attribute] | ir.DictAttr | ir.OpAttributeMap


def look_up(attributes: Attributes, name: str) -> ir.Attribute | None:
    """Return the attribute called `name`, if there is one."""
    return attributes[name] if name in attributes else None  # noqa: SIM401 (DictAttr has no get)


class Groups:
    """The operand fields of an op, or its result fields, and how its values divide among them."""

    def __init__(self, noun: str, fields: list[ValueField]) -> None:
        self.noun, self.fields = noun, fields
        self.varying = sum(field.count != "one" for field in fields)
        # With two groups of varying size the count is not enough, and this attribute has the sizes.
        self.sizes_attribute = f"{noun}SegmentSizes" if self.varying > 1 else None

    def split(self, items: Sequence[Any], attributes: Attributes) -> list[list[Any]]:
        """Divide an op's values, or their types, among the fields."""
        rest = len(items) - len(self.fields) + self.varying
        sizes = [1 if field.count == "one" else rest for field in self.fields]
        if self.sizes_attribute:
            written = look_up(attributes, self.sizes_attribute)
            if not isinstance(written, ir.DenseI32ArrayAttr) or len(written) != len(sizes):
                raise Mismatch(
                    f"requires attribute {self.sizes_attribute!r}, an array<i32> of {len(sizes)}"
                )
            sizes = list(written)
        if sum(sizes) != len(items) or not all(map(_may_have, self.fields, sizes)):
            marks = {"one": "", "optional": "?", "variadic": "..."}
            names = ", ".join(field.name + marks[field.count] for field in self.fields)
            divided = f", divided as {sizes}" if self.sizes_attribute else ""
            raise Mismatch(f"expects the {self.noun}s ({names}), but has {len(items)}{divided}")
        remaining = iter(items)
        return [[next(remaining) for _ in range(size)] for size in sizes]


def _may_have(field: ValueField, size: int) -> bool:
    return (
        size == 1
        or (size == 0 and field.count != "one")
        or (size > 1 and field.count == "variadic")
    )


def to_group(field: ValueField, given: Any) -> Sequence[Any]:
    """Return what a user gave for `field` as a sequence."""
    if field.count == "one":
        return (given,)
    if given is None:
        return ()
    if field.count == "optional":
        return (given,)
    if isinstance(given, ir.Value | ir.Type | str) or not isinstance(given, Iterable):
        raise Mismatch(f"{field.role} takes a sequence, not {type(given).__name__}")
    return tuple(given)


def from_group(field: ValueField, group: list[Any]) -> Any:
    """Return the values of `field` as the user sees them."""
    return group if field.count == "variadic" else group[0] if group else None


class Signature:
    """The fields of one class of ops."""

    def __init__(self, cls: type) -> None:
        self.fields: list[Field] = []
        arguments = type_arguments(cls)
        for name, (annotation, default) in declared_fields(cls).items():
            try:
                self.fields.append(read_field(name, annotation, default, arguments))
            except TypeError as error:
                raise TypeError(f"the field {name!r} of {cls.__name__}: {error}") from None
        values = [field for field in self.fields if isinstance(field, ValueField)]
        self.operands = Groups("operand", [field for field in values if not field.is_result])
        self.results = Groups("result", [field for field in values if field.is_result])
        self.attributes = [field for field in self.fields if isinstance(field, AttributeField)]
        self.regions = [field for field in self.fields if type(field) is Field]

        # For each inferred result with a method: that method, and the fields that it asks for.
        self._methods: dict[str, tuple[Callable[..., Any], list[str]]] = {}
        typed = {f.name: f.codec.constraint for f in self.attributes if f.codec}
        typed = {name: constraint for name, constraint in typed.items() if constraint}
        for field in self.results.fields:
            if field.is_inferred:
                self._plan_inference(cls, field, [*typed.values()])
        asked = {name for _, names in self._methods.values() for name in names}
        # The attributes that have a say in which types are right.
        self.deciding = [f.name for f in self.attributes if f.name in asked or f.name in typed]
        self.deciding += filter(None, (self.operands.sizes_attribute, self.results.sizes_attribute))

    def _plan_inference(self, cls: type, field: ValueField, of_attributes: list[Any]) -> None:
        if method := getattr(cls, f"infer_{field.name}", None):
            names = list(inspect.signature(method).parameters)
            known = [other.name for other in (*self.operands.fields, *self.attributes)]
            if strangers := [name for name in names if name not in known]:
                raise TypeError(
                    f"{cls.__name__}.infer_{field.name} must be a static or class method whose "
                    f"parameters are among {known}, and {strangers[0]!r} is not"
                )
            self._methods[field.name] = method, names
            return
        given = (f for f in (*self.operands.fields, *self.results.fields) if not f.is_inferred)
        variables = {c.variable for c in (*of_attributes, *(f.constraint for f in given))} - {None}
        if field.count != "one" or not (
            field.constraint.make or field.constraint.variable in variables
        ):
            raise TypeError(
                f"the type of {field.role} of {cls.__name__} cannot be inferred; give it the "
                f"TypeVar of an operand or attribute, or add a static method infer_{field.name}"
            )

    def resolve(
        self,
        operands: Sequence[Sequence[ir.Type]],
        attributes: Attributes,
        results: Sequence[Sequence[ir.Type] | None],
        context: ir.Context,
    ) -> list[Sequence[ir.Type]]:
        """Check the types of each field, and return those of the results; None is inferred."""
        bindings, inputs = Bindings(), {}
        for field, group in zip(self.operands.fields, operands, strict=True):
            _check_group(field, group, bindings)
            inputs[field.name] = from_group(field, list(group))
        for named in (field for field in self.attributes if field.name in self.deciding):
            attribute = look_up(attributes, named.name)
            inputs[named.name] = named.decode(attribute, context)
            if named.codec and attribute is not None:
                named.codec.bind(named.role, attribute, bindings)
        pairs = list(zip(self.results.fields, results, strict=True))
        for field, given in pairs:
            _check_group(field, given or (), bindings)

        resolved = []
        for field, given in pairs:
            if field.name in self._methods:
                method, names = self._methods[field.name]
                with context:
                    answer = method(**{name: inputs[name] for name in names})
                inferred = result_types(field, answer, context)
                if given is not None and list(given) != list(inferred):
                    raise Mismatch(f"{field.role} must be {_show(inferred)}, but is {_show(given)}")
                given = inferred
            elif given is None:
                given = (_from_annotation(field, bindings, context),)
            _check_group(field, given, bindings)
            resolved.append(given)
        return resolved

    def check_attributes(self, attributes: ir.Attribute) -> None:
        """Raise unless an op may have this dictionary of attributes."""
        named, context = ir.DictAttr(attributes), attributes.context
        for field in self.attributes:
            field.decode(look_up(named, field.name), context)

    def check_types(self, types: ir.Type, attributes: ir.Attribute) -> None:
        """Raise unless an op with these deciding attributes may have this function type."""
        function, named = ir.FunctionType(types), ir.DictAttr(attributes)
        operands = self.operands.split([t.maybe_downcast() for t in function.inputs], named)
        results = self.results.split([t.maybe_downcast() for t in function.results], named)
        self.resolve(operands, named, results, types.context)


def result_types(field: ValueField, given: Any, context: ir.Context) -> tuple[ir.Type, ...]:
    """Return what a user gave for a result as MLIR types."""
    types = tuple(as_type(item, context) for item in to_group(field, given))
    for found in types:
        if not isinstance(found, ir.Type):
            raise Mismatch(f"{field.role} takes a type, not {type(found).__name__}")
        if found.context is not context:
            raise Mismatch(f"the type of {field.role} belongs to another context")
    return types


def _from_annotation(field: ValueField, bindings: Bindings, context: ir.Context) -> ir.Type:
    constraint = field.constraint
    if constraint.variable and constraint.variable in bindings:
        return bindings[constraint.variable][0]
    if constraint.make is None:
        raise Mismatch(f"has nothing to infer {field.role} from; pass {field.name}=<type>")
    return constraint.make(context).maybe_downcast()


def _check_group(field: ValueField, types: Sequence[ir.Type], bindings: Bindings) -> None:
    for index, found in enumerate(types):
        role = f"{field.role} #{index}" if field.count == "variadic" else field.role
        bindings.check(role, field.constraint, found)


def _show(types: Sequence[ir.Type]) -> str:
    return ", ".join(map(str, types)) or "absent"
