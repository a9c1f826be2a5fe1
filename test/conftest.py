import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "castir",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("castir")


@pytest.fixture(autouse=True, scope="session")
def _private_cache(tmp_path_factory):
    """Keep compiled code out of the user's cache, and theirs out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CASTIR_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def context():
    """An entered ct.Context."""
    import castir as ct

    with ct.Context() as entered:
        yield entered


@pytest.fixture
def run_python(tmp_path):
    """Run a script in a new interpreter, require that it ends well, and return the process."""

    def run(source, **options):
        script = tmp_path / "script.py"
        script.write_text(textwrap.dedent(source), encoding="utf-8")
        done = subprocess.run(
            [sys.executable, script], capture_output=True, text=True, timeout=300, **options
        )
        assert done.returncode == 0, done.stderr
        return done

    return run


@pytest.fixture
def shared_data():
    """The folder of outside test files, which is not part of the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no ../shared/data beside the checkout")
    return folder
