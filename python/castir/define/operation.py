"""The base class of ops."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, ClassVar, dataclass_transform

from mlir import ir

from castir._native import extensible as native
from castir.builder.values import typed
from castir.casters.handles import is_live, live_operation
from castir.define import fields
from castir.define.constraints import Mismatch
from castir.define.construct import explain, make_constructor
from castir.define.fields import AttributeField, ValueField
from castir.define.loading import Definition, add_member, loaded
from castir.define.members import declare, name_member, run_verifier
from castir.define.signature import Groups, Signature, from_group, look_up
from castir.define.traits import Trait
from castir.errors import BuildError, entry_point

_bindings: Any = vars(ir)["_globals"]
_VERIFIERS = ("verify_invariants", "verify_region_invariants", "verify")

if TYPE_CHECKING:

    @dataclass_transform(
        eq_default=False,
        field_specifiers=(fields.attribute, fields.operand, fields.region, fields.result),
    )
    class _Fields(ir.OpView):
        # Fields may have these names.
        name: Any
        operands: Any
        result: Any
        results: Any

    class _Base(_Fields):
        loc: ir.Location | None = fields.attribute(default=None, kw_only=True)
        ip: ir.InsertionPoint | bool | None = fields.attribute(default=None, kw_only=True)

else:
    _Base = ir.OpView


class Operation(_Base):
    """The base of a dialect's ops. Annotations declare operands, results, attributes and regions.

    MLIR's verifier runs a subclass's `verify` or `verify_invariants`; `op.verify()` stays MLIR's.
    """

    OPERATION_NAME: ClassVar[str]
    _dialect: ClassVar[Definition]
    _name: ClassVar[str]
    _signature: ClassVar[Signature]
    _traits: ClassVar[frozenset[Trait]] = frozenset()
    _verifiers: ClassVar[list[Callable[[Any], object]]]
    # Set where a view may be of another definition of the name, or of an op that is being verified.
    _is_ambiguous: ClassVar[bool] = False
    _is_trusted: ClassVar[bool] = False

    @entry_point
    def __init_subclass__(cls, *, name: str | None = None, traits: Iterable[Trait] = ()) -> None:
        super().__init_subclass__()
        declare(cls, Operation, may_shadow=("name", "operands", "result", "results"))
        traits = list(traits)
        if strangers := [trait for trait in traits if not isinstance(trait, Trait)]:
            known = ", ".join(f"ct.{trait.name}" for trait in Trait)
            raise TypeError(f"{strangers[0]!r} is not a trait; the traits are {known}")
        cls._traits = frozenset(traits).union(*(getattr(b, "_traits", ()) for b in cls.__bases__))
        cls._verifiers = [vars(cls)[method] for method in _VERIFIERS if method in vars(cls)]
        if "verify" in vars(cls):
            del cls.verify
        if name is not None:
            _define(cls, name)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} op {self.OPERATION_NAME}>"

    @classmethod
    def _register(cls, context: ir.Context) -> None:
        verifiers = [v for base in reversed(cls.__mro__) for v in vars(base).get("_verifiers", ())]

        def verify(op: ir.Operation) -> None:
            view: Any = ir.OpView.__new__(cls)
            ir.OpView.__init__(view, op)
            view._is_trusted = True
            try:
                with op.context:
                    for verifier in verifiers:
                        run_verifier(verifier, view)
            finally:
                view._is_trusted = False

        native.add_op(
            context,
            cls._dialect.name,
            cls._name,
            [trait.name for trait in cls._traits],
            len(cls._signature.regions),
            cls._signature.deciding,
            cls._signature.check_attributes,
            cls._signature.check_types,
            [verify] if verifiers else [],
        )


# The first class of each name.
_first: dict[str, Any] = {}


def _define(cls: Any, name: str) -> None:
    cls.OPERATION_NAME = name_member(cls, name, "")
    signature = cls._signature = Signature(cls)
    for groups in (signature.operands, signature.results):
        for index, field in enumerate(groups.fields):
            setattr(cls, field.name, _value_property(groups, index, field))
    for named in signature.attributes:
        setattr(cls, named.name, _attribute_property(named))
    for index, region in enumerate(signature.regions):
        setattr(cls, region.name, _region_property(index))
    cls.__match_args__ = tuple(  # type: ignore[misc]
        field.name for field in signature.fields if field not in signature.regions
    )
    _install_constructor(cls)

    view_class = cls
    if (first := _first.setdefault(cls.OPERATION_NAME, cls)) is not cls:
        first._is_ambiguous = cls._is_ambiguous = True
        view_class = _chooser(cls)
    _bindings._register_operation_impl(cls.OPERATION_NAME, view_class, replace=True)
    add_member(cls._dialect, cls)


def _install_constructor(cls: Any) -> None:
    """Give `cls` its constructor. One of the user's own reaches it by `super().__init__`."""
    cls._construct = make_constructor(cls)
    cls._construct.is_generated = True
    current = cls.__init__
    if current is _construct or hasattr(current, "is_generated"):
        cls.__init__ = cls._construct


def _construct(self: Any, *args: Any, **kwargs: Any) -> None:
    self._construct(*args, **kwargs)


Operation.__init__ = _construct  # type: ignore[method-assign]


def _chooser(newest: Any) -> type:
    """Return what the bindings call for a view, where contexts differ on what the name means."""

    def choose(_: type) -> Any:
        context = ir.Context.current
        known = loaded(context).get(newest.OPERATION_NAME) if context else None
        return ir.OpView.__new__(known or newest)

    return type(newest.__name__, (), {"__new__": choose})


def _reading(read: Callable[[ir.Operation], Any]) -> Callable[[Any], Any]:
    """Make an accessor of `read`, which gets the op once that is known still to exist."""

    def access(view: Any) -> Any:
        try:
            op = view.operation
            if not (view._is_trusted or is_live(op)):
                live_operation(op)
            if view._is_ambiguous:
                _check_definition(view)
            return read(op)
        except Exception as error:
            explain(error, view)
            raise

    return access


def _check_definition(view: Any) -> None:
    name = view.OPERATION_NAME
    if loaded(view.context).get(name, view._named) is not view._named:
        raise BuildError(
            f"{name} has been defined again; look the op up with its own context entered"
        )


def _value_property(groups: Groups, index: int, field: ValueField) -> property:
    dtype = field.constraint.dtype

    def get(op: ir.Operation) -> Any:
        values = list(op.results if field.is_result else op.operands)
        group = groups.split(values, op.attributes)[index]
        return from_group(field, [typed(value, dtype) for value in group] if dtype else group)

    read: Callable[[ir.Operation], Any] = get
    if not groups.varying and not dtype:
        read = (lambda op: op.results[index]) if field.is_result else lambda op: op.operands[index]
    return property(_reading(read), doc=field.role)


def _attribute_property(field: AttributeField) -> property:
    def get(op: ir.Operation) -> Any:
        return field.decode(look_up(op.attributes, field.name), op.context)

    def set_(op: ir.Operation, value: object) -> None:
        if (attribute := field.encode(value, op.context)) is None:
            delete(op)
        else:
            op.attributes[field.name] = attribute

    def delete(op: ir.Operation) -> None:
        if not field.may_be_absent:
            raise Mismatch(f"requires {field.role}, so it cannot be deleted")
        if field.name in op.attributes:
            del op.attributes[field.name]

    @entry_point
    def assign(view: Any, value: object) -> None:
        _reading(lambda op: set_(op, value))(view)

    return property(_reading(get), assign, _reading(delete), field.role)


def _region_property(index: int) -> property:
    return property(_reading(lambda op: op.regions[index]))
