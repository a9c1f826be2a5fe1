"""Functions written in plain Python: their statements become the builder's control flow."""

from castir.syntax.function import Func, func

__all__ = ["Func", "func"]
