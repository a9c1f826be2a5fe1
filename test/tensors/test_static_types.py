"""mypy and pyright follow element types and dims through arrays, and catch planted mistakes."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

PLANTED = """\
from typing import Any, Literal, TypeVar, assert_type

import castir as ct

M = TypeVar("M")
N = TypeVar("N")
Four = Literal[4]


@ct.func
def arrays(
    t: ct.Tensor[ct.f32, M, N], h: ct.Tensor[ct.bf16, N, N], x: ct.MemRef[ct.f32, N], y: ct.Tensor
) -> ct.Tensor[ct.i32, M, N]:
    assert_type(-ct.exp(t * 2.0 + t) / 3, ct.Tensor[ct.f32, M, N])
    assert_type(1 - x, ct.Tensor[ct.f32, N])
    assert_type(h @ h, ct.Tensor[ct.f32, N, N])
    assert_type(t @ x, ct.Tensor[ct.f32, M])
    assert_type(t.astype(ct.u8) << 1, ct.Tensor[ct.u8, M, N])
    assert_type(t > 0, ct.Tensor[ct.boolean, M, N])
    assert_type(t.sum() + t[0, 0] * x.max(), ct.f32)
    assert_type(ct.MemRef(t), ct.MemRef[ct.f32, M, N])
    assert_type(ct.Tensor(x), ct.Tensor[ct.f32, N])
    total = ct.zeros(t.shape, ct.f32)
    total += t
    x += x * 2
    assert_type(t.astype(ct.i8).sum(), Any)
    v: ct.Vector[ct.f32, Four] = ct.Vector.load(x, 0, 4)
    assert_type(v.fma(v, 1).insert(0, 1.0) * v[0], ct.Vector[ct.f32, Four])
    assert_type(ct.fma(v, v, v).sum(), ct.f32)
    ct.Vector.store(v, x, 0, mask=v > 0)
    _ = t << 1  # error
    _ = v & v  # error
    t[0] = 1  # error
    return t * t  # error
"""
OPTIONS = {
    "mypy": ["--strict", "--follow-imports=silent", "--cache-dir=build/mypy"],
    "pyright": ["--pythonpath", sys.executable],
}


@pytest.mark.parametrize("checker", OPTIONS)
def test_only_the_planted_mistakes_are_found(checker, tmp_path):
    pytest.importorskip(checker)
    planted = tmp_path / "planted.py"
    planted.write_text(PLANTED)
    command = [sys.executable, "-m", checker, *OPTIONS[checker], planted]
    output = subprocess.run(
        command, cwd=Path(__file__).parents[2], capture_output=True, text=True
    ).stdout
    found = set(map(int, re.findall(r"planted.py:(\d+):.* error:", output)))
    expected = {n for n, line in enumerate(PLANTED.splitlines(), 1) if line.endswith("# error")}
    assert found == expected, output
