"""A dialect and passes for the tests of castir-opt."""

from mlir import ir

import castir as ct


class Shapes(ct.Dialect, name="shapes"): ...


class Polygon(Shapes.Type, name="polygon"):
    sides: int

    def verify(self):
        if self.sides < 3:
            raise ValueError("a polygon has at least 3 sides")


class Turn(Shapes.Operation, name="turn", traits=[ct.Pure]):
    shape: ct.Operand[Polygon]
    degrees: int
    result: ct.Result[Polygon]


@ct.register_pass("drop-full-turns")
@ct.pattern
def drop_full_turns(op: Turn):
    """Remove the turns that change nothing."""
    return op.shape if op.degrees % 360 == 0 else None


@ct.register_pass("limit-turns")
def limit_turns(module, most: int = 90):
    def check(op):
        if isinstance(op.opview, Turn) and op.opview.degrees > most:
            too_far.append(op)
        return ir.WalkResult.ADVANCE

    too_far = []
    module.walk(check)
    if too_far:
        raise ct.PassError(f"turns more than {most} degrees", at=too_far[0])


@ct.register_pass("crash")
def crash(module):
    return 1 / 0
