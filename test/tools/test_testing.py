import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest
from mlir import ir

from castir.testing import filecheck, generate_checks

SCRIPTS = Path(sysconfig.get_path("scripts"))
TRICKY = """
func.func @"odd name"(%c: i1, %a: i32, %m: memref<4xi32>, %i: index) -> i32
    attributes {text = "%0 {{x}} [[y]]"} {
  %matrix = arith.constant dense<[[[1, 2]], [[3, 4]]]> : tensor<2x1x2xi32>
  %r:2 = scf.if %c -> (i32, i32) {
    %x = arith.addi %a, %a : i32
    scf.yield %x, %a : i32, i32
  } else {
    %y = memref.load %m[%i] : memref<4xi32>
    scf.yield %a, %y : i32, i32
  }
  cf.cond_br %c, ^one(%r#0 : i32), ^two
^one(%b: i32):
  return %b : i32
^two:
  return %r#1 : i32
}
func.func private @other(%a: i32) -> i32 { return %a : i32 }
"""


def test_checks_as_text():
    filecheck("a 1\nb 1", "CHECK: a [[N:[0-9]]]\nCHECK-NEXT: b [[N]]")
    filecheck("a", "ONE: a", "--check-prefix=ONE")
    for checks in (
        "CHECK: c",
        "CHECK: b\nCHECK: a",
        "CHECK-NOT: b",
        "CHEKC: a",
        "",
        "CHECK: [[X]]",
    ):
        with pytest.raises(AssertionError, match="FileCheck failed"):
            filecheck("a\nb", checks)


def test_checks_as_comments():
    _ = "# CHECK: a string is no comment"
    # CHECK: first
    filecheck("first\nsecond")
    with pytest.raises(AssertionError, match=re.escape(__file__)):
        filecheck("first")
    # CHECK-NEXT: second


def test_generated_checks_follow_values_not_names(context):
    text = str(ir.Module.parse(TRICKY))
    checks = generate_checks(text)
    filecheck(text.replace("%arg", "%renamed").replace("^bb", "^block"), checks)
    for old, new in [("%0#1", "%0#0"), ("yield %arg1,", "yield %arg0,"), ("[[y]]", "[[z]]")]:
        assert old in text
        with pytest.raises(AssertionError):
            filecheck(text.replace(old, new), checks)


def test_a_project_adopts_lit_without_a_path(tmp_path):
    (tmp_path / "lit.cfg.py").write_text(
        "from castir.testing import configure_lit\n\nconfigure_lit(config)\n"
    )
    for name, word in [("good", "module"), ("bad", "func")]:
        run = "// RUN: castir-opt %s | FileCheck %s"
        (tmp_path / f"{name}.mlir").write_text(f"{run}\n// CHECK: {word}\n")
    done = subprocess.run(
        [SCRIPTS / "lit", tmp_path], capture_output=True, text=True, env={"PATH": os.defpath}
    )
    assert re.search(r"PASS: .* good\.mlir", done.stdout)
    assert re.search(r"FAIL: .* bad\.mlir", done.stdout)
