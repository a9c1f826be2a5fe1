import contextlib
import copy
import subprocess
import sys
import textwrap
import traceback
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings

settings.register_profile(
    "castir",
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.explicit, Phase.generate],  # Shrinking compiles each candidate: too slow.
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


def _assert_same(got, want):
    if isinstance(want, (tuple, list)):
        assert len(got) == len(want)
        for pair in zip(got, want, strict=True):
            _assert_same(*pair)
        return
    if want is None or isinstance(want, str):
        assert got == want
        return
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    # Equal bits, but for those of a NaN.
    np.testing.assert_array_equal(got != got, want != want)
    assert got[want == want].tobytes() == want[want == want].tobytes(), (got, want)


@pytest.fixture(scope="session")
def assert_same():
    """Require equal dtypes, shapes and bits."""
    return _assert_same


@pytest.fixture(scope="session")
def agrees():
    """Require that a ct.jit function gives, and stores, what it does undecorated."""

    def check(jitted, *arguments):
        ours, theirs = copy.deepcopy(arguments), copy.deepcopy(arguments)
        with np.errstate(all="ignore"):
            want = jitted.__wrapped__(*theirs)
            _assert_same(jitted(*ours), want)
            _assert_same(
                *([x for x in side if isinstance(x, np.ndarray)] for side in (ours, theirs))
            )

    return check


@pytest.fixture(scope="session")
def raises_at():
    """Like pytest.raises, and the traceback must end at a line of the test that has `text`."""

    @contextlib.contextmanager
    def check(text, error, match=None):
        with pytest.raises(error, match=match) as caught:
            yield caught
        last = traceback.extract_tb(caught.value.__traceback__)[-1]
        assert Path(last.filename).name.startswith("test_")
        assert text in last.line

    return check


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
