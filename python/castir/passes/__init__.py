"""Pipelines, rewrite patterns, type conversion, and castir's own passes."""

from castir.passes.conversion import TypeConversion
from castir.passes.failures import PassError
from castir.passes.manager import register_pass, run_passes
from castir.passes.patterns import Patterns, pattern
from castir.passes.registry import register_lowering

__all__ = [
    "PassError",
    "Patterns",
    "TypeConversion",
    "pattern",
    "register_lowering",
    "register_pass",
    "run_passes",
]
