"""Pipelines, rewrite patterns, type conversion, and castir's own passes."""

from castir.passes.conversion import TypeConversion
from castir.passes.failures import PassError
from castir.passes.manager import register_pass, run_passes
from castir.passes.patterns import Patterns, pattern

__all__ = ["PassError", "Patterns", "TypeConversion", "pattern", "register_pass", "run_passes"]
