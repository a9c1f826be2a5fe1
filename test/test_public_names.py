import inspect
import pydoc
from pathlib import Path

import pytest

import castir as ct
import castir.taco
import castir.testing

MODULES = [ct, castir.taco, castir.testing]


def test_the_public_names_are_the_listed_ones():
    found = [f"{module.__name__}.{name}" for module in MODULES for name in sorted(dir(module))]
    assert found == Path(__file__).with_name("public_names.txt").read_text().split()
    assert all(sorted(module.__all__) == dir(module) for module in MODULES)


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_help_is_clean(module):
    members = [getattr(module, name) for name in dir(module)]
    described = [m for m in members if inspect.isclass(m) or inspect.isfunction(m)]
    assert [m for m in described if not m.__doc__ and not m.__module__.startswith("mlir")] == []
    assert module.__doc__.splitlines()[0] in pydoc.render_doc(module)


def test_a_misspelt_name_gets_a_suggestion(run_python):
    done = run_python("""
        import sys
        import castir as ct
        try:
            ct.Buidler
        except AttributeError:
            sys.excepthook(*sys.exc_info())
    """)
    assert "Did you mean: 'Builder'?" in done.stderr
