"""Writes docs/castir-dialect.md from the dialect's TableGen files."""

import re
import subprocess
from pathlib import Path

import mlir

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "castir-dialect.md"
WHEEL = Path(mlir.__path__[0])
TABLEGEN = WHEEL / "bin" / "mlir-tblgen"


def generate():
    sources = ROOT / "dialect" / "lib"
    command = [TABLEGEN, "-gen-dialect-doc", "-dialect=castir", sources / "Ops.td"]
    command += ["-I", sources, "-I", WHEEL / "include"]
    text = subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout
    text = text.split("-->", 1)[1].replace("[TOC]", "").strip()
    notice = "<!-- Generated from dialect/lib/*.td by `python test/dialect/reference.py`. -->"
    return re.sub(r"\n{3,}", "\n\n", f"{notice}\n\n{text}\n")


if __name__ == "__main__":
    PAGE.write_text(generate(), encoding="utf-8")
