"""mypy and pyright accept the examples, and find just the marked mistakes in the programs here."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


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
    expected = set()
    for program in Path(__file__).parent.glob("*.txt"):
        name, text = f"planted_{program.stem}.py", program.read_text()
        (tmp_path / name).write_text(text)
        lines = enumerate(text.splitlines(), 1)
        expected |= {(name, number) for number, line in lines if line.endswith("# error")}
    errors = checker([*tmp_path.glob("*.py"), *ROOT.glob("examples/*.py")])
    assert len(expected) > 10
    assert {(Path(file).name, int(line)) for file, line, _ in errors} == expected, errors
