"""Storage formats: which levels are compressed, and which axis each level holds."""

import enum
import operator
from collections.abc import Iterable, Sequence
from typing import NoReturn, TypeAlias

from castir.errors import entry_point


class ModeFormat(enum.Enum):
    """How one level is stored: every coordinate, or only those in use."""

    DENSE = "dense"
    COMPRESSED = "compressed"

    def __repr__(self) -> str:
        return str(self.value)


dense, compressed = ModeFormat.DENSE, ModeFormat.COMPRESSED


class Format:
    """The levels of a tensor, outermost first. Level `n` holds the axis `ordering[n]`.

    Formats are interned, so they compare and hash by identity.

    >>> Format([dense, compressed], [1, 0]) is csc
    True
    """

    __slots__ = ("is_dense", "modes", "order", "ordering")
    modes: tuple[ModeFormat, ...]
    ordering: tuple[int, ...]
    order: int
    is_dense: bool

    @entry_point
    def __new__(
        cls, modes: Iterable[ModeFormat] = (), ordering: Iterable[int] | None = None
    ) -> "Format":
        levels = tuple(modes) if isinstance(modes, Iterable) else (modes,)
        if not all(isinstance(mode, ModeFormat) for mode in levels):
            raise ValueError(f"a format is a list of pt.dense and pt.compressed, not {modes!r:.80}")
        axes = tuple(range(len(levels)) if ordering is None else map(operator.index, ordering))
        if sorted(axes) != list(range(len(levels))):
            raise ValueError(f"the ordering {list(axes)} is no permutation of {len(levels)} axes")
        made = object.__new__(cls)
        facts = (compressed not in levels, levels, len(levels), axes)
        for name, value in zip(cls.__slots__, facts, strict=True):
            object.__setattr__(made, name, value)
        return _INTERNED.setdefault((levels, axes), made)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"cannot set {name!r}: a format is immutable")

    def __reduce__(self) -> tuple[type["Format"], tuple[object, ...]]:
        return Format, (self.modes, self.ordering)

    def __repr__(self) -> str:
        is_plain = self.ordering == tuple(range(self.order))
        return f"format({list(self.modes)}{'' if is_plain else f', {list(self.ordering)}'})"


_INTERNED: dict[tuple[object, ...], Format] = {}
FormatLike: TypeAlias = Format | ModeFormat | Sequence[ModeFormat]

csr = Format([dense, compressed])
csc = Format([dense, compressed], [1, 0])


def as_format(description: FormatLike, order: int) -> Format:
    """Return the format of a tensor with `order` axes; a single mode stands for every level."""
    if isinstance(description, ModeFormat):
        return Format([description] * order)
    found = description if isinstance(description, Format) else Format(description)
    if found.order != order:
        raise ValueError(f"{found} has {found.order} levels, but the tensor has {order} axes")
    return found


def order_of(description: FormatLike) -> int | None:
    """Return the number of levels, or None for a single mode, which fits any."""
    if isinstance(description, ModeFormat):
        return None
    return (description if isinstance(description, Format) else Format(description)).order
