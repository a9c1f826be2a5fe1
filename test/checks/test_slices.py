"""Slices that drop some axes of size 1 and keep others, where upstream guesses which."""

import numpy as np
import pytest

import castir as ct

SHAPE = (3, 4, 2, 5)
EVERY = slice(None)
KEYS = [
    (slice(1, 2), slice(None, None, -1), -1, 0),
    (slice(1, 2), EVERY, 1, 3),
    (slice(2, 3), 1, EVERY, 3),
    (2, slice(3, 4), 0, slice(0, 5, 2)),
    (slice(2, 1, -1), 3, 1, 4),
    (slice(0, 1), slice(1, 4, 2), slice(1, 2), 2),
    (1, slice(1, 2), slice(0, 1), 2),
]


class Cut:
    """The text of a slice. The sizes that it keeps are static, constants or arguments."""

    def __init__(self, key, is_static, sizes):
        pairs = zip(SHAPE, key, strict=True)
        runs = [range(n)[k] if isinstance(k, slice) else range(k % n, k % n + 1) for n, k in pairs]
        self.kept = [axis for axis, k in enumerate(key) if isinstance(k, slice)]
        dynamic = [] if sizes == "static" else self.kept
        self.lengths = [len(runs[axis]) for axis in dynamic] if sizes == "arguments" else []
        self.parameters = "".join(f", %n{axis}: index" for axis in dynamic if self.lengths)
        self.constants = "".join(
            f"%n{axis} = arith.constant {len(runs[axis])} : index\n"
            for axis in dynamic
            if sizes == "constants"
        )
        counts = [f"%n{axis}" if axis in dynamic else str(len(x)) for axis, x in enumerate(runs)]
        self.ranges = f"{[x.start for x in runs]} [{', '.join(counts)}] {[x.step for x in runs]}"
        self.whole = "".join(f"{n}x" if is_static else "?x" for n in SHAPE) + "f64"
        self.part = "".join("?x" if a in dynamic else f"{len(runs[a])}x" for a in self.kept) + "f64"
        strides = np.array(np.empty(SHAPE, np.int8).strides)
        steps = [strides[a] * runs[a].step if is_static or a == 3 else "?" for a in self.kept]
        offset = strides @ [x.start for x in runs] if is_static else "?"
        self.layout = f"strided<[{', '.join(map(str, steps))}], offset: {offset}>"


@pytest.fixture(params=["static", "constants", "arguments"])
def sizes(request):
    return request.param


def compile_each(cuts, body):
    texts = {n: f"func.func @f{n}{body(cut)}" for n, cut in enumerate(cuts)}
    library = ct.compile("\n".join(texts.values()))
    return [library[f"f{n}"] for n in texts]


@pytest.mark.parametrize("is_static", [False, True])
def test_slices_of_tensors(is_static, sizes):
    def body(cut):
        whole, part = f"tensor<{cut.whole}>", f"tensor<{cut.part}>"
        return f"""(%x: {whole}, %new: {part}{cut.parameters}) -> ({part}, {whole}) {{
          {cut.constants}
          %old = tensor.extract_slice %x{cut.ranges} : {whole} to {part}
          %y = tensor.insert_slice %new into %x{cut.ranges} : {part} into {whole}
          return %old, %y : {part}, {whole}
        }}"""

    cuts = [Cut(key, is_static, sizes) for key in KEYS]
    for key, cut, function in zip(KEYS, cuts, compile_each(cuts, body), strict=True):
        x = np.arange(120.0).reshape(SHAPE)
        old, changed = function(x, -x[key], *cut.lengths)
        np.testing.assert_array_equal(old, x[key], strict=True)
        x[key] *= -1
        np.testing.assert_array_equal(changed, x, strict=True)


@pytest.mark.parametrize("is_static", [False, True])
def test_views_of_memrefs(is_static, sizes):
    def body(cut):
        whole, part = f"memref<{cut.whole}>", f"memref<{cut.part}, {cut.layout}>"
        # The tensor has the module canonicalised.
        return f"""(%x: {whole}, %t: tensor<f64>{cut.parameters}) -> {part} {{
          {cut.constants}
          %view = memref.subview %x{cut.ranges} : {whole} to {part}
          return %view : {part}
        }}"""

    cuts = [Cut(key, is_static, sizes) for key in KEYS]
    for key, cut, function in zip(KEYS, cuts, compile_each(cuts, body), strict=True):
        x = np.arange(120.0).reshape(SHAPE)
        np.testing.assert_array_equal(function(x, np.zeros(()), *cut.lengths), x[key], strict=True)
