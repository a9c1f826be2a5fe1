"""What MLIR's own verifier and passes may assume of an op."""

import enum


class Trait(enum.Enum):
    """An item of an op's `traits=[...]`."""

    Pure = "has no effects, so it may be merged with its like, moved, or removed if unused"
    RecursivelyPure = "is pure if all the ops in its regions are"
    Terminator = "ends a block"
    NoTerminator = "has regions of one block each, which need no terminator"
    IsolatedFromAbove = "has regions that use no value from outside it"


Pure = Trait.Pure
RecursivelyPure = Trait.RecursivelyPure
Terminator = Trait.Terminator
NoTerminator = Trait.NoTerminator
IsolatedFromAbove = Trait.IsolatedFromAbove
