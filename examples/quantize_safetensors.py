"""Quantises the matrices of a .safetensors file, then compiles one into a layer and runs it.

    python examples/quantize_safetensors.py model.safetensors model-mxfp4.safetensors

Each quantised matrix is saved as bytes of the shape (rows, blocks, bytes in a block), and the
file's metadata names its format. Other tensors are copied.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (lets safetensors read bfloat16)
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

import castir as ct
from castir.dtypes import MX_FORMATS


def relative_error(approximate: Any, exact: Any) -> float:
    return float(np.linalg.norm(approximate - exact) / (np.linalg.norm(exact) or 1))


def is_matrix(tensor: Any) -> bool:
    is_float = ct.dtype(tensor).is_floating_point
    return is_float and tensor.ndim == 2 and tensor.size > 0 and tensor.shape[1] % 32 == 0


def compile_layer(blocks: Any) -> Any:
    """Return the function `x -> weights @ x`, whose module holds the quantised weights."""
    with ct.Builder() as b, b.function("layer", ct.Tensor[ct.f32, int]) as (x,):
        ct.ret(ct.dequantize(ct.constant(blocks, resource="weights")) @ x)
    return ct.compile(b.module).layer


def quantize_file(source: Path, target: Path, format: str, layer: str | None) -> None:
    with safe_open(source, "numpy") as file:
        names, metadata = file.keys(), file.metadata() or {}
        if layer is not None and (layer not in names or not is_matrix(file.get_tensor(layer))):
            raise ValueError(f"{layer!r} is no matrix with rows of a multiple of 32 floats")
        saved = {}
        for count, name in enumerate(names, 1):
            saved[name] = tensor = file.get_tensor(name)
            outcome = "copied"
            if is_matrix(tensor):
                blocks = ct.quantize(tensor, format)
                saved[name], metadata[name] = blocks[..., None].view(np.uint8), format
                error = relative_error(ct.dequantize(blocks), ct.astype(tensor, ct.float32))
                outcome = f"{format}, error {error:.1%}"
            print(f"[{count}/{len(names)}] {name} {tensor.shape}: {outcome}", file=sys.stderr)
        matrices = [
            name for name in names if saved[name].ndim == 3 and metadata.get(name) == format
        ]
        if not matrices:
            raise ValueError("there is no matrix with rows of a multiple of 32 floats")
        layer = layer or matrices[-1]
        weights = ct.astype(file.get_tensor(layer), ct.float32)

    save_file(saved, target, metadata)
    before, after = (path.stat().st_size / 1e6 for path in (source, target))
    print(f"quantised {len(matrices)} of {len(names)} tensors: {before:.3g} MB -> {after:.3g} MB")

    run = compile_layer(saved[layer].view(ct.dtype(format).numpy)[..., 0])
    x = np.random.default_rng(0).standard_normal(weights.shape[1], np.float32)
    print(f"{layer} @ x, compiled: relative error {relative_error(run(x), weights @ x):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Quantise a .safetensors file to an MX format.")
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path, nargs="?", help="default: SOURCE-FORMAT.safetensors")
    parser.add_argument("--format", default="mxfp4", choices=[*map(str, MX_FORMATS)])
    parser.add_argument("--layer", help="the matrix to compile and run; default: the last")
    arguments = parser.parse_args()
    source, format = arguments.source, arguments.format
    target = arguments.target or Path(f"{source.stem}-{format}.safetensors")
    try:
        if target.exists() and target.samefile(source):
            raise ValueError("the result would replace it; name another target")
        quantize_file(source, target, format, arguments.layer)
    except (OSError, ValueError, SafetensorError) as error:
        sys.exit(f"{source}: {error}")


if __name__ == "__main__":
    main()
