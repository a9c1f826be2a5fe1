"""Rewrites the composite ops for which upstream has patterns, but no pass."""

from mlir import ir

from castir._native.rewrite import find_ops, generalize
from castir._native.transforms import op_names
from castir.passes.emitting import before, emit, replace
from castir.passes.failures import PassError
from castir.passes.manager import register_pass

_ANY = "!transform.any_op"


def _lower(name: str, step: str, *made: str) -> str:
    handle, *results = (f'!transform.op<"{op}">' for op in (name, *made))
    return f"""
    %{step} = transform.structured.match ops{{["{name}"]}} in %root : ({_ANY}) -> {handle}
    transform.structured.{step} %{step} : ({handle}) -> ({", ".join(results)})"""


_SCRIPTS = {
    "linalg.pack": _lower(
        "linalg.pack", "lower_pack", "tensor.pad", "tensor.expand_shape", "linalg.transpose"
    ),
    "linalg.unpack": _lower(
        "linalg.unpack",
        "lower_unpack",
        *("tensor.empty", "linalg.transpose", "tensor.collapse_shape", "tensor.extract_slice"),
    ),
    "vector.scan": f"""
    transform.apply_patterns to %root {{ transform.apply_patterns.vector.lower_scan }} : {_ANY}""",
}


@register_pass("castir-decompose")
def decompose(module: ir.Operation) -> None:
    """Rewrite softmax, pack, unpack, scan and tensor.bitcast with simpler ops."""
    names = op_names(module)
    for op in find_ops(module, ["linalg.softmax", "tensor.bitcast"]):
        if op.name == "tensor.bitcast":
            with before(op):
                replace(op, [emit("arith.bitcast", op.result.type, op.operands[0])])
        elif len(op.results):
            generalize(op)
    steps = "".join(script for name, script in _SCRIPTS.items() if name in names)
    if not steps:
        return
    from mlir.dialects.transform.interpreter import apply_named_sequence

    script = ir.Module.parse(f"""module attributes {{transform.with_named_sequence}} {{
      transform.named_sequence @main(%root: {_ANY}) {{ {steps}
        transform.yield
      }}
    }}""")
    try:
        apply_named_sequence(module, script.body.operations[0], script)  # type: ignore[no-untyped-call]
    except ValueError as error:
        raise PassError(f"cannot decompose {', '.join(names & _SCRIPTS.keys())}: {error}") from None
