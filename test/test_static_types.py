"""mypy and pyright accept the examples, and catch planted mistakes."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

PLANTED = """\
from typing import TypeVar, assert_type

import castir as ct

N = TypeVar("N")


@ct.func
def total(x: ct.MemRef[ct.f32, N]) -> ct.f32:
    return x[0]


@ct.func
def mistakes(x: ct.f32, n: ct.i32, h: ct.MemRef[ct.bf16, N], y: ct.MemRef[ct.f32, N]) -> ct.i32:
    assert_type(h[0] * y[n] + 1.5, ct.f32)
    assert_type(ct.exp(x) / ct.u8(2), ct.f32)
    assert_type((n << 2) & n, ct.i32)
    assert_type(x < n, ct.boolean)
    assert_type(total(y[1:]), ct.f32)
    _ = x << x  # error
    _ = x[0]  # error
    total(h)  # error
    return x  # error
"""


def mypy(files):
    command = [sys.executable, "-m", "mypy", "--strict", "--scripts-are-modules"]
    command += ["--follow-imports=silent", "--cache-dir=build/mypy", *files]
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert "Found" in output, output
    return re.findall(r"^(.+?):(\d+): error: (.*)", output, re.MULTILINE)


def pyright(files):
    command = [sys.executable, "-m", "pyright", "--outputjson", "--pythonpath", sys.executable]
    output = subprocess.run([*command, *files], cwd=ROOT, capture_output=True, text=True).stdout
    found = json.loads(output)["generalDiagnostics"]
    errors = [each for each in found if each["severity"] == "error"]
    return [(each["file"], each["range"]["start"]["line"] + 1, each["message"]) for each in errors]


@pytest.mark.parametrize("checker", [mypy, pyright])
def test_only_the_planted_mistakes_are_found(checker, tmp_path):
    pytest.importorskip(checker.__name__)
    planted = tmp_path / "planted.py"
    planted.write_text(PLANTED)
    errors = checker([planted, *sorted(ROOT.glob("examples/*.py"))])
    expected = {n for n, line in enumerate(PLANTED.splitlines(), 1) if line.endswith("# error")}
    assert {(Path(file).name, int(line)) for file, line, _ in errors} == {
        ("planted.py", line) for line in expected
    }, "\n".join(map(str, errors))
