"""The base classes of typed values."""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self

from mlir import ir

from castir.bridge.types import make_type
from castir.builder.scope import UPSTREAM, Watch
from castir.builder.value_types import Foreign, Shaped, describe, known_dtype
from castir.casters.handles import live_value
from castir.casters.slots import AnyValue
from castir.dtypes import DType, dtype
from castir.errors import BuildError, at_user_line, entry_point

_new: Any = ir.Value.__new__
_init: Any = ir.Value.__init__
_owner = vars(ir.Value)["owner"].__get__

if TYPE_CHECKING:
    # Upstream's stub gives ir.Value an unknown base, so that a subclass would pass for any type.

    class _Upstream:
        @property
        def type(self) -> Any: ...
        @property
        def context(self) -> ir.Context: ...
        @property
        def location(self) -> ir.Location: ...
        @property
        def uses(self) -> Iterator[ir.OpOperand]: ...
        def get_name(self) -> str: ...
        def replace_all_uses_with(self, other: Any, /) -> None: ...
        def dump(self) -> None: ...
else:
    _Upstream = ir.Value


class Value(_Upstream):
    """An `ir.Value` that castir has typed."""

    # `_literal` is set on constants, and `_is_alias` on a wrapper that a cast has made.
    __slots__ = ("_is_alias", "_literal", "_scope")
    _scope: Any
    _literal: Any
    _is_alias: bool

    def __init__(self, value: AnyValue) -> None:
        """Wrap `value`, as a value caster's class does."""
        _init(self, value)
        self._scope = getattr(value, "_scope", UPSTREAM)

    @property
    def owner(self) -> Any:
        """The op that made the value, or the block whose argument it is."""
        owner = _owner(live_value(self))
        if not isinstance(owner, ir.Block):
            home = self._scope
            self._scope = Watch(owner, home.seen if isinstance(home, Watch) else home, home.keep)
        return owner

    @property
    def arg_number(self) -> int:
        """The position of a block argument."""
        return int(self._as(ir.BlockArgument, "arg_number").arg_number)

    @property
    def result_number(self) -> int:
        """The position of an op's result."""
        return int(self._as(ir.OpResult, "result_number").result_number)

    def _as(self, upstream: Callable[[AnyValue], Any], attribute: str) -> Any:
        try:
            return upstream(self)
        except ValueError:
            raise AttributeError(f"this kind of value has no {attribute}") from None

    def __repr__(self) -> str:
        return f"<{describe(type_of_value(self))} value>"

    @entry_point
    def __str__(self) -> str:
        return ir.Value.__str__(live_value(self))

    @entry_point
    def __bool__(self) -> bool:
        raise BuildError(
            "the truth of an IR value is not known while building; use ct.cond or ct.where, "
            "or put this code in a ct.func, where if, while, and, or and not work on values"
        )

    def __reduce__(self) -> NoReturn:
        raise TypeError("an IR value cannot be pickled or copied")

    __hash__ = ir.Value.__hash__


class Numeric(Value):
    """A value that acts like a NumPy scalar or array. `operators.py` gives it its operators."""

    __slots__ = ()
    _element: Any  # The scalar class of the value, or of its elements.
    _dims: tuple[Any, ...]  # A size, or None where it is dynamic.

    if TYPE_CHECKING:

        def _cast(self, target: Any, *, checked: bool = False) -> Any: ...
        def astype(self, dtype: Any) -> Any: ...
        def view(self, dtype: Any) -> Any: ...
        def item(self) -> Any: ...
        def conjugate(self) -> Self: ...
        def conj(self) -> Self: ...
        def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kw: Any) -> Any: ...

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return len(self._dims)

    def _snapshot(self) -> Any:
        """Return a value that later stores do not change."""
        return self


class _NumPyDType:
    """Lets NumPy take a value class as a dtype, as in `np.zeros(3, ct.f32)`."""

    def __get__(self, _: object, cls: Any) -> Any:
        if getattr(cls, "_operand", None) is None:
            raise AttributeError("__numpy_dtype__")
        return cls.dtype.numpy


class Scalar(Numeric):
    """One number. Calling a subclass converts to it: in a builder to a value, else to NumPy's."""

    __slots__ = ()
    dtype: ClassVar[DType]
    shape: ClassVar[tuple[()]] = ()
    __numpy_dtype__ = _NumPyDType()
    _dims = ()
    _operand: ClassVar[Any]  # How the typing rules see it; None if its sign is unknown.
    _is_plain: ClassVar[bool] = True

    def __init_subclass__(cls, of: object = None, weak: type | None = None) -> None:
        if of is not None:
            cls.dtype = dtype(of)
            cls.__doc__ = cls.__doc__ or f"A value of the dtype {cls.dtype}."
            cls._operand = weak or cls.dtype
            # By name, since hashing one of ml_dtypes' DTypes imports that package, which is slow.
            cls._element = SCALAR_CLASSES[weak or cls.dtype.name] = cls

    _construct: ClassVar[Callable[[Any], Any]]  # From constants.py, which needs these classes.

    def __new__(cls, value: Any = 0) -> Self:
        try:
            return cls._construct(value)  # type: ignore[no-any-return]
        except Exception as error:
            at_user_line(error)
            raise

    def __init__(self, value: Any = 0) -> None:
        """Do nothing: `__new__` has made the value."""

    @classmethod
    def _mlir_type(cls, context: ir.Context) -> ir.Type:
        return make_type(cls.dtype, True, context)

    @classmethod
    def _wrap(cls, plain: AnyValue, scope: Any) -> Any:
        value = _new(cls)
        _init(value, plain)
        value._scope = scope
        return value


SCALAR_CLASSES: dict[Any, Any] = {}
"""The class for each DType and weak Python type."""


class Array(Numeric):
    """A MemRef, Tensor or Vector."""

    __slots__ = ("_dims", "_element", "_origin", "_sizes", "_type")
    _type: "Shaped"
    _sizes: dict[int, Any]  # The dynamic sizes that are known as values, by axis.
    _origin: tuple[Any, Any]  # Set on a view: the array and the key that gave it.
    _is_register: ClassVar[bool] = False  # Whether arith's ops work on it as they do on a scalar.
    _dialect: ClassVar[str]  # Where its `dim` and `cast` ops are.

    @entry_point
    def __new__(cls, value: Any) -> Self:
        converted = cls._convert(value)
        if isinstance(converted, Array) and not isinstance(converted, cls):
            converted = converted._type._wrap(converted, converted._scope, cls)
        return converted  # type: ignore[no-any-return]

    def __init__(self, value: Any) -> None:
        """Do nothing: `__new__` has made the value."""

    @classmethod
    def _convert(cls, value: Any) -> Any:
        """Return `value`, which may be any kind of array, as this kind."""
        raise NotImplementedError

    @classmethod
    def _shaped_type(cls, shaped: "Shaped", element: ir.Type) -> ir.Type:
        """Return the MLIR type for `shaped`, given that of its element."""
        raise NotImplementedError

    @staticmethod
    def _map(function: Callable[..., Any], *operands: Any) -> Any:
        """Return the Tensor of `function` of each element of the operands, broadcast together."""
        from castir.builder.tensor import map_elements

        return map_elements(function, *operands)

    @classmethod
    def _placeholder(cls, shaped: "Shaped") -> Any:
        """Return some value of the type `shaped`, for a path that never reads it."""
        raise NotImplementedError

    if not TYPE_CHECKING:

        @classmethod
        @entry_point
        def __class_getitem__(cls, parameters):
            from castir.builder.annotations import subscript

            return subscript(cls, parameters)

    @property
    def dtype(self) -> DType:
        """The dtype of the elements."""
        return known_dtype(self._element)

    @property
    @entry_point
    def shape(self) -> tuple[Any, ...]:
        """The sizes: a Python int where it is static, and a `ct.index` where it is not."""
        from castir.builder.sizes import Shape

        return Shape(self) if None in self._dims else self._dims  # type: ignore[return-value]

    @property
    @entry_point
    def size(self) -> Any:
        """The number of elements."""
        return functools.reduce(operator.mul, self.shape) if self._dims else 1

    @entry_point
    def __len__(self) -> int:
        if not self._dims:
            raise TypeError("len() of a 0-d array")
        if self._dims[0] is None:
            raise BuildError("the length is not known while building; use .shape[0]")
        return int(self._dims[0])

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    if TYPE_CHECKING:

        def __getitem__(self, key: Any) -> Any: ...


def type_of_value(value: AnyValue) -> Any:
    """Return the value type of a typed value, or of one that castir has no class for."""
    if isinstance(value, Array):
        return value._type
    return value._element if isinstance(value, Scalar) else Foreign(live_value(value).type)


def alias(value: AnyValue, value_type: Any) -> Any:
    """Return another wrapper of `value`, of a value type that has the same MLIR type."""
    wrapper = value_type._wrap(value, getattr(value, "_scope", UPSTREAM))
    if isinstance(wrapper, Value):
        wrapper._is_alias = True
    return wrapper


def typed(value: AnyValue, dtype: object = None) -> Any:
    """Return any `ir.Value` as castir's class for it, with the sign of `dtype` if one is given.

    A value of a type that castir has no class for comes back as it is.
    """
    if dtype is None and isinstance(value, Value):
        return value
    from castir.builder.mlir_types import read_type

    value_type = read_type(value.type, dtype)
    if isinstance(value_type, Foreign):
        return value
    return value_type._wrap(value, getattr(value, "_scope", UPSTREAM))
