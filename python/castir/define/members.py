"""What the classes of types, attributes and ops share: a name, fields and verifiers."""

import inspect
import typing
from collections.abc import Callable, Collection
from typing import Any, ClassVar

from castir.define.bases import own_annotations
from castir.define.loading import check_name

MISSING: Any = inspect.Parameter.empty


def declare(cls: Any, base: type, may_shadow: Collection[str] = ()) -> None:
    """Record the fields and verifiers that the class statement of `cls` gives."""
    cls._own_fields = {}
    for name, annotation in own_annotations(cls).items():
        if ClassVar in (annotation, typing.get_origin(annotation)):
            continue
        is_taken = hasattr(base, name) or name in ("self", "loc", "ip") or name.startswith("_")
        if is_taken and name not in may_shadow:
            raise TypeError(
                f"{cls.__name__} cannot have a field called {name!r}: the name is taken"
            )
        cls._own_fields[name] = annotation, vars(cls).get(name, MISSING)


def declared_fields(cls: type) -> dict[str, tuple[Any, Any]]:
    """Return the annotation and the default of each field, those of the bases first."""
    fields: dict[str, tuple[Any, Any]] = {}
    for ancestor in reversed(cls.__mro__):
        fields.update(vars(ancestor).get("_own_fields", {}))
    return fields


def name_member(cls: Any, name: object, sigil: str) -> str:
    """Make `cls` the class of a name in its dialect, and return the qualified name."""
    cls._name = check_name(name, f"the class {cls.__name__}")
    qualified = f"{cls._dialect.name}.{name}"
    cls._full_name, cls._named = sigil + qualified, cls
    return qualified


def run_verifier(verify: Callable[[Any], object], subject: object) -> None:
    """Call a user's verifier, which refuses by raising or by returning False."""
    if verify(subject) is False:
        raise ValueError(f"is refused by {verify.__qualname__}")
