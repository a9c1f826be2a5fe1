import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import castir as ct

EXAMPLE = Path(__file__).parents[2] / "examples" / "quantize_safetensors.py"


@pytest.fixture
def run(monkeypatch, tmp_path):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", [EXAMPLE.name, *arguments])
        runpy.run_path(str(EXAMPLE), run_name="__main__")

    monkeypatch.chdir(tmp_path)
    return run


def test_a_small_model(run, capsys):
    rng = np.random.default_rng(0)
    tensors = {
        "bias": rng.normal(size=64).astype(np.float32),
        "ids": np.arange(64).reshape(2, 32),
        "odd": rng.normal(size=(4, 33)).astype(np.float16),
        "weight": rng.normal(size=(200, 64)).astype(ct.bfloat16),
    }
    save_file(tensors, "model.safetensors")
    run("model.safetensors")
    out, progress = capsys.readouterr()
    assert "[4/4] weight (200, 64): mxfp4" in progress and "quantised 1 of 4 tensors" in out
    assert 8 < float(out.split()[-1].rstrip("%")) < 15  # What four bits lose of a normal variable.
    saved = load_file("model-mxfp4.safetensors")
    tensors["weight"] = ct.quantize(tensors["weight"], "mxfp4")
    assert {k: v.tobytes() for k, v in saved.items()} == {
        k: v.tobytes() for k, v in tensors.items()
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing"], "No such file"),
        (["text"], "text: .*header"),
        (["model", "model"], "would replace it"),
        (["model"], "there is no matrix"),
        (["model", "--layer", "bias"], "'bias' is no matrix"),
    ],
)
def test_bad_input_is_one_line(run, arguments, message):
    Path("text").write_text("not a model\n")
    save_file({"bias": np.zeros(3)}, "model")
    with pytest.raises(SystemExit, match=message):
        run(*arguments)
