"""Pipelines, rewrite patterns, type conversion, and castir's own passes."""

from castir.passes.failures import PassError
from castir.passes.manager import register_pass, run_passes

__all__ = ["PassError", "register_pass", "run_passes"]
