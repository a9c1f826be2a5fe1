import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("seed", [0, 100])
def test_no_call_kills_the_interpreter(seed, tmp_path):
    command = [sys.executable, Path(__file__).with_name("misuse.py"), str(seed), "3000"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
