"""The loops around castir's ops, compiled when first needed.

They are text, so that one in the cache on disk costs no context and no builder.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from castir.builder.low_precision import group_size
from castir.dialect import Rounding
from castir.dtypes import DType
from castir.errors import DTypeError
from castir.runtime.compiler import compile

Kernel: TypeAlias = Callable[..., Any]


def _kernel(arrays: dict[str, str], loops_over: str, rank: int, body: str) -> Kernel:
    """Compile `body` in a loop over each axis of one array; the indices are %i0, %i1 and so on."""
    loops = "".join(
        f"""
        %axis{axis} = arith.constant {axis} : index
        %size{axis} = memref.dim %{loops_over}, %axis{axis} : {arrays[loops_over]}
        scf.for %i{axis} = %zero to %size{axis} step %one {{"""
        for axis in range(rank)
    )
    text = f"""
      func.func @run({", ".join(f"%{name}: {memref}" for name, memref in arrays.items())}) {{
        %zero = arith.constant 0 : index
        %one = arith.constant 1 : index
        {loops} {body} {"}" * rank}
        return
      }}"""
    # The callers make the shapes agree.
    return compile(text, boundscheck=False)["run"]


def _copy(x: Any, out: Any, *_: Any) -> None:
    np.copyto(out, x, casting="unsafe")


@functools.cache
def converter(
    source: DType,
    target: DType,
    rounding: Rounding,
    saturate: bool,
    bits: DType | None,
    strided_rank: int = 0,
) -> Kernel:
    """Return `run(x, out)` or `run(x, out, random_bits)`, for flat arrays or else any strides."""
    # Long doubles do not cross into compiled code.
    is_long = any(d.name.endswith("longdouble") for d in (source, target))
    if is_long and (saturate or rounding is not Rounding.nearest_even):
        raise DTypeError("arrays of long doubles convert only to nearest, without saturation")
    if is_long or (source is target and not saturate):
        return _copy
    rank = strided_rank or 1
    layout = f", strided<[{', '.join('?' * rank)}], offset: ?>" if strided_rank else ""
    named = {"x": source, "out": target, "bits": bits}
    arrays = {name: f"memref<{'?x' * rank}{d.mlir_name}{layout}>" for name, d in named.items() if d}
    at = ", ".join(f"%i{axis}" for axis in range(rank))
    load_bits = f"%r = memref.load %bits[{at}] : {arrays['bits']}" if bits else ""
    random = f"random(%r : {bits.mlir_name})" if bits else ""
    body = f"""
        %a = memref.load %x[{at}] : {arrays["x"]}
        {load_bits}
        %b = castir.convert %a {rounding} {random} {"saturate" * saturate}
          : {source.mlir_name} to {target.mlir_name}
        memref.store %b, %out[{at}] : {arrays["out"]}"""
    return _kernel(arrays, "x", rank, body)


@functools.cache
def joiner(source: DType, group: DType) -> Kernel:
    """Return `run(elements, groups)`, which packs or quantizes a flat array."""
    count = group_size(group)
    arrays = {"x": f"memref<?x{source.mlir_name}>", "out": f"memref<?x{group.mlir_name}>"}
    run = f"vector<{count}x{source.mlir_name}>"
    join = (
        f"pack %a by {count} : {run}"
        if group.is_packed
        else f"quantize %a : {run} to {group.mlir_name}"
    )
    body = f"""
        %count = arith.constant {count} : index
        %start = arith.muli %i0, %count : index
        %a = vector.load %x[%start] : {arrays["x"]}, {run}
        %b = castir.{join}
        memref.store %b, %out[%i0] : {arrays["out"]}"""
    return _kernel(arrays, "out", 1, body)


@functools.cache
def splitter(group: DType, target: DType) -> Kernel:
    """Return `run(groups, elements)`, which unpacks or dequantizes a flat array."""
    count = group_size(group)
    arrays = {"x": f"memref<?x{group.mlir_name}>", "out": f"memref<?x{target.mlir_name}>"}
    split, element = ("unpack", target.mlir_name) if group.is_packed else ("dequantize", "f32")
    run = f"vector<{count}x{target.mlir_name}>"
    body = f"""
        %count = arith.constant {count} : index
        %start = arith.muli %i0, %count : index
        %a = memref.load %x[%i0] : {arrays["x"]}
        %b = castir.{split} %a : {group.mlir_name}
        %c = castir.convert %b : vector<{count}x{element}> to {run}
        vector.store %c, %out[%start] : {arrays["out"]}, {run}"""
    return _kernel(arrays, "x", 1, body)
