"""FileCheck for pytest, a lit set-up, and a generator of CHECK lines."""

from castir.testing.checks import filecheck
from castir.testing.generate import generate_checks
from castir.testing.lit import configure_lit

__all__ = ["configure_lit", "filecheck", "generate_checks"]


def __dir__() -> list[str]:
    return __all__
