"""Compiles modules for this machine, and calls their functions."""

from castir.runtime.compiler import compile
from castir.runtime.descriptors import from_descriptor, to_descriptor
from castir.runtime.jit import Jit, jit
from castir.runtime.library import CompiledFunction, Library

__all__ = [
    "CompiledFunction",
    "Jit",
    "Library",
    "compile",
    "from_descriptor",
    "jit",
    "to_descriptor",
]
