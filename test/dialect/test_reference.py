import runpy
from pathlib import Path

import pytest


def test_the_reference_page_is_current():
    reference = runpy.run_path(str(Path(__file__).with_name("reference.py")))
    if not reference["TABLEGEN"].exists():
        pytest.skip("mlir-tblgen comes with the build requirements")
    page = reference["PAGE"].read_text(encoding="utf-8")
    assert page == reference["generate"](), "run `python test/dialect/reference.py`"
