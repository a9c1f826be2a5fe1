from pathlib import Path

import pytest

# Those that take arguments have tests of their own.
EXAMPLES = [
    path
    for path in sorted((Path(__file__).parents[1] / "examples").glob("*.py"))
    if "argparse" not in path.read_text()
]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_example_runs(example, run_python):
    """Each example checks its own results."""
    assert run_python(f"import runpy; runpy.run_path({str(example)!r}, run_name='__main__')").stdout
