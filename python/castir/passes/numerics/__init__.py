"""`castir-lower-numerics`: castir's ops and small floats become integer and f32 code."""

from castir.passes.numerics.lowering import lower_numerics

__all__ = ["hoist_lanes", "lower_numerics"]
