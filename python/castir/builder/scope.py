"""Where ops go, and which values may be used there."""

import threading
from collections.abc import Sequence
from sys import _getframe
from typing import Any, Self

from mlir import ir

from castir._native.values import is_visible
from castir.builder.locations import Sites
from castir.casters.slots import AnyValue, read_uncast
from castir.dialect.types import register_dialect
from castir.errors import BuildError

# MLIR walks regions by recursion, and overflows the stack some thousands of levels down.
MAX_DEPTH = 200

_DIALECTS = "arith bufferization cf complex func linalg math memref scf tensor ub vector"

_InsertionPoint, _Location = ir.InsertionPoint, ir.Location
_create, _new, _init = ir.Operation.create, ir.Value.__new__, ir.Value.__init__

read_uncast(globals())


class _Active(threading.local):
    builder: Any = None  # The innermost Builder that this thread has entered.
    function: Any = None  # The function that it is building.
    retraces = 0


active = _Active()


class Memo(dict[Any, Any]):
    """The MLIR objects of one context that ops are made from, by what describes them.

    A value type gives the result types of an op, and an int the attributes of a comparison.
    """

    def __init__(self, context: ir.Context) -> None:
        register_dialect(context)
        for name in _DIALECTS.split():  # Making an op of a dialect that is not loaded would abort.
            context.get_dialect_descriptor(name)
        self.context = context
        self.sites = Sites(context)
        self.constants: dict[Any, Any] = {}

    def __missing__(self, key: Any) -> Any:
        if isinstance(key, int):
            i64 = ir.IntegerType.get_signless(64, self.context)
            self[key] = {"predicate": ir.IntegerAttr.get(i64, key)}
        else:
            self[key] = (key._mlir_type(self.context),)
        return self[key]


def memo_of(context: ir.Context) -> Memo:
    """Return the memo of `context`, which a plain `ir.Context` has no room to keep."""
    cache = getattr(context, "cache", {})
    if Memo not in cache:
        cache[Memo] = Memo(context)
    memo: Memo = cache[Memo]
    return memo


class Watch:
    """The scope of a value whose op the user can reach, and so may have moved or erased."""

    __slots__ = ("keep", "owner", "seen")
    root = None

    def __init__(self, owner: Any = None, seen: "Scope | None" = None, keep: Any = None) -> None:
        self.owner = owner  # The handle that an erase would invalidate.
        self.seen = seen  # Where the value was last found to be visible.
        self.keep = keep  # The module, which the value keeps alive.


UPSTREAM = Watch()


class Scope(ir.InsertionPoint):
    """An insertion point that knows the values made at it.

    Scopes that are open and nested in one another share a `root`, so one comparison shows that a
    value is visible. Any other value is looked for in the IR.
    """

    def __init__(
        self,
        where: Any,
        context: ir.Context,
        parent: "Scope | None" = None,
        location: ir.Location | None = None,
    ) -> None:
        super().__init__(where)
        self.context = context
        self.parent = parent
        self.root: object = parent.root if parent else object()
        self.depth: int = parent.depth + 1 if parent else 0
        self.memo: Memo = parent.memo if parent else memo_of(context)
        self.constants: dict[Any, Any] = {}
        self.closed = False
        self.terminated = False
        self.keep = active.builder and active.builder.module  # A value keeps its module alive.
        self._kept_open: list[Scope] = []
        # A pass's scope gives every op the location of the op that it replaces.
        self.is_pass: bool = parent.is_pass if parent else location is not None
        self.sites: dict[int, Any] = {} if self.is_pass else self.memo.sites
        self._entered = location
        # While this is the current location, the user has not chosen one with `with Location`.
        self.default: ir.Location | None = parent.default if parent else None
        if not parent and active.builder and not self.is_pass:
            self.default = active.builder._default_location
        if self.depth > MAX_DEPTH:
            raise BuildError(f"control flow is nested more than {MAX_DEPTH} levels deep")

    @classmethod
    def before(cls, op: Any) -> Self:
        """Return a pass's scope that inserts ahead of `op`, with its location and no checks."""
        return cls(op, op.context, location=op.location)

    def nested(self, block: ir.Block | None = None) -> "Scope":
        """Return a scope within this one: for a region's `block`, or else at the same place."""
        return Scope(block or self.ref_operation or self.block, self.context, self)

    def __enter__(self) -> Self:
        super().__enter__()
        if self._entered is not None:
            self._entered.__enter__()
        if self.closed and self.parent:
            self.root, self.closed = self.parent.root, False
        return self

    def __exit__(self, exc_type: object, exc_value: object, traceback: object) -> None:
        if self._entered is not None:
            self._entered.__exit__(None, None, None)
        super().__exit__(None, None, None)
        self.close()

    def close(self) -> None:
        """End the scope: its values are no longer taken to be visible."""
        self.root, self.closed = object(), True
        self.constants.clear()  # They refer back to the scope.
        for scope in self._kept_open:
            scope.close()
        self._kept_open.clear()

    def adopt(self, scope: "Scope") -> None:
        """Let the values of a closed `scope`, made at this same place, live as long as its own."""
        scope.root, scope.closed = self.root, False
        self._kept_open.append(scope)

    def terminate(self) -> None:
        """Refuse further ops."""
        self.terminated, self.sites = True, {}

    def location(self) -> ir.Location:
        """Return the location for a new op: the one the user entered, or else the user's line."""
        if self.terminated:
            raise BuildError("this code follows ct.ret, so it would never run")
        current = _Location.current
        if current is not None and current is not self.default:
            if self.is_pass or current != _Location.unknown(self.context):
                return current
        return self.memo.sites.locate()

    def check(self, value: AnyValue) -> None:
        """Raise unless `value` may be used here."""
        home = getattr(value, "_scope", UPSTREAM)
        if home.root is self.root or self.is_pass:
            return
        if value.context is not self.context:
            raise BuildError("this value belongs to another context, so it cannot be used here")
        watch = home if isinstance(home, Watch) else Watch(seen=home)
        if watch.owner is not None:
            try:
                watch.owner.name  # noqa: B018
            except RuntimeError:
                raise BuildError("the op that made this value has been erased") from None
            if watch.seen is not None and watch.seen.root is self.root:
                return
        live = watch.seen is None or not watch.seen.closed
        if not is_visible(value, self.block, self.ref_operation, live):
            raise BuildError(
                "this value is used outside the function or region that made it, or its op is "
                "gone; pass it in as an argument, or return it from the loop or branch"
            )
        if watch.owner is not None:
            watch.seen = self
        elif hasattr(value, "_scope"):
            value._scope, self.keep = self, self.keep or home.keep

    def emit(
        self,
        name: str,
        result_types: Sequence[ir.Type] = (),
        operands: Sequence[AnyValue] = (),
        attributes: dict[str, Any] | None = None,
        regions: int = 0,
        location: ir.Location | None = None,
    ) -> ir.Operation:
        """Insert any op here, after checking its operands."""
        for operand in operands:
            self.check(operand)
        if location is None:
            location = self.location()
        return _create(name, result_types, operands, attributes, None, regions, location, self)

    def wrap(self, value_types: Sequence[Any], values: Any) -> list[Any]:
        """Return an op's results or a block's arguments, made here, as values of these types."""
        # Indexing is quicker than iterating, which ends with an exception.
        return [value_type._wrap(values[at], self) for at, value_type in enumerate(value_types)]

    def type(self, value_type: Any) -> ir.Type:
        """Return the MLIR type of a scalar class or a `Shaped` type."""
        found: ir.Type = self.memo[value_type][0]
        return found


def is_building() -> bool:
    """Tell whether there is an insertion point, so that castir's functions make IR."""
    try:
        return _InsertionPoint.current is not None
    except ValueError:
        return False


def current_scope() -> Scope:
    """Return the scope of the current insertion point, which the user may have entered too."""
    try:
        point = _InsertionPoint.current
    except ValueError:
        raise BuildError(
            "there is no place to put this op: the value is used outside the function that made "
            "it; build inside `with b.function(...)` or a ct.func"
        ) from None
    if isinstance(point, Scope):
        return point
    context = ir.Context.current
    assert context is not None  # Entering an insertion point enters its context.
    cache = getattr(context, "cache", {})
    last_point, scope = cache.get(Scope, (None, None))
    if last_point is not point:
        if scope is not None:
            scope.close()
        scope = Scope(point.ref_operation or point.block, context)
        cache[Scope] = point, scope
    return scope  # type: ignore[no-any-return]


def make(result: Any, name: str, operands: Sequence[Any], attributes: Any = None) -> Any:
    """Insert an op on typed values and return its result, of the value type `result`.

    `attributes` is a dict, or the number of a comparison's predicate. With None for `result` the op
    has no results. Nearly every op is built here, so the usual case calls nothing in Python.
    """
    scope: Any
    try:
        scope = _InsertionPoint.current
        root = scope.root
    except (ValueError, AttributeError):
        scope = current_scope()
        root = scope.root
    for operand in operands:
        if operand._scope.root is not root:
            scope.check(operand)
    frame: Any = _getframe(2)
    while (location := scope.sites.get(id(frame.f_code) + frame.f_lasti)) is False:
        frame = frame.f_back
    if location is None or _Location.current is not scope.default:
        location = scope.location()
    memo = scope.memo
    if attributes is not None and type(attributes) is int:
        attributes = memo[attributes]
    if result is None:
        return _create(name, (), operands, attributes, None, 0, location, scope)
    plain = _create(name, memo[result], operands, attributes, None, 0, location, scope).result
    if not result._is_plain:
        return result._wrap(plain, scope)
    value = _new(result)
    _init(value, plain)
    value._scope = scope
    return value


def require(condition: Any, error: type[Exception], message: str) -> None:
    """Make the compiled code raise `error`, a builtin exception, unless `condition` holds."""
    context = current_scope().context
    attributes = {"msg": ir.StringAttr.get(message, context)}
    if error is not AssertionError:
        attributes["castir.error"] = ir.StringAttr.get(error.__name__, context)
    make(None, "cf.assert", (condition,), attributes)
