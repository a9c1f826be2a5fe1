import codecs
import shutil
import subprocess

import pytest

from castir.tools.opt import main

PROGRAM = """\
#map = affine_map<(d0) -> (d0)>
func.func @scale(%a: tensor<?xf32>, %k: f32) -> tensor<?xf32> {
  %r = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel"]}
      outs(%a : tensor<?xf32>) {
  ^bb0(%x: f32):
    %one = arith.constant 1.0 : f32
    %y = arith.mulf %x, %one : f32
    %z = arith.mulf %y, %k : f32
    linalg.yield %z : f32
  } -> tensor<?xf32>
  return %r : tensor<?xf32>
}
// -----
func.func @fill(%m: memref<8xi32>) attributes {note = "é"} {
  %c = arith.constant dense<[1, 2, 3]> : vector<3xi32>
  affine.for %i = 0 to 8 {
    %v = arith.index_cast %i : index to i32
    affine.store %v, %m[%i] : memref<8xi32>
  }
  return
}
"""
INVALID = """\
func.func @good() { return }
// -----
func.func @bad() -> i32 {
  // expected-error @+1 {{has 0 operands}}
  return
}
"""
UNKNOWN = '"some.op"() : () -> ()\n'


@pytest.fixture
def opt(tmp_path, capfdbinary):
    def run(source, *flags):
        path = tmp_path / "input.mlir"
        path.write_bytes(source if isinstance(source, bytes) else source.encode())
        return main([str(path), *flags]), *capfdbinary.readouterr()

    return run


@pytest.mark.skipif(not shutil.which("mlir-opt-22"), reason="needs mlir-opt-22")
@pytest.mark.parametrize(
    ("source", "flags"),
    [
        (PROGRAM, ""),
        (PROGRAM, "--canonicalize --cse"),
        (PROGRAM, "-canonicalize=top-down=false -split-input-file"),
        (PROGRAM, "--affine-loop-tile=tile-size=2 --lower-affine --convert-scf-to-cf"),
        (PROGRAM, "-one-shot-bufferize=bufferize-function-boundaries -convert-linalg-to-loops"),
        (PROGRAM, "--pass-pipeline=builtin.module(func.func(cse,canonicalize{max-iterations=1}))"),
        (PROGRAM, "--mlir-print-op-generic"),
        (PROGRAM, "--mlir-print-debuginfo --split-input-file"),
        (PROGRAM, "--mlir-print-local-scope --mlir-elide-elementsattrs-if-larger=2"),
        (
            PROGRAM,
            "--mlir-print-ir-after-all --cse --affine-loop-normalize --mlir-disable-threading",
        ),
        (PROGRAM, "--no-implicit-module --split-input-file"),
        (PROGRAM, "--no-implicit-module"),
        (PROGRAM, "--transform-interpreter"),
        (INVALID.replace("expected-", ""), ""),
        (INVALID.replace("expected-", ""), "--split-input-file"),
        (INVALID, "--split-input-file --verify-diagnostics"),
        (INVALID.replace("0 operands", "9 operands"), "--verify-diagnostics"),
        (UNKNOWN, "--verify-diagnostics=only-expected"),
        (UNKNOWN, ""),
        (UNKNOWN, "--allow-unregistered-dialect"),
        ("", ""),
    ],
    ids=lambda text: text if text.startswith("-") else str(len(text)),
)
def test_equals_mlir_opt(opt, tmp_path, source, flags):
    ours = opt(source, *flags.split())
    command = ["mlir-opt-22", tmp_path / "input.mlir", *flags.split()]
    theirs = subprocess.run(command, capture_output=True)
    assert ours == (theirs.returncode, theirs.stdout, theirs.stderr)


def test_bytecode_round_trip(opt):
    code, bytecode, _ = opt(PROGRAM, "--emit-bytecode")
    assert code == 0 and bytecode.startswith(b"ML\xefR")
    assert opt(bytecode, "--split-input-file") == opt(PROGRAM)


@pytest.mark.parametrize("source", [PROGRAM, INVALID], ids=["valid", "invalid"])
def test_files_as_editors_save_them(opt, source):
    flags = "--split-input-file", "--verify-diagnostics"
    saved = codecs.BOM_UTF8 + source.replace("\n", "\r\n").replace("  ", "\t").encode()
    assert opt(saved, *flags) == opt(source, *flags)
    assert opt(saved, *flags)[0] == 0


def test_a_failure_leaves_the_output_file_alone(opt, tmp_path):
    output = tmp_path / "out.mlir"
    assert opt(PROGRAM, "-o", str(output)) == (0, b"", b"")
    assert opt(INVALID, "-o", str(output))[0] == 1
    assert output.read_bytes() == opt(PROGRAM)[1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--cse --pass-pipeline=cse", "cannot be used with passes as flags"),
        ("--load missing.py", "cannot load missing.py"),
        ("--load no_such_module", "No module named"),
        ("--canonicalize=nonsense=1", "bad options for canonicalize"),
        ("-o /no/such/folder/out", "No such file"),
        ("second.mlir", "unrecognized arguments"),
    ],
)
def test_bad_command_lines(opt, flags, message):
    code, output, errors = opt(PROGRAM, *flags.split())
    assert (code, output) == (1, b"")
    assert message in errors.decode() and b"Traceback" not in errors


def test_nesting_that_would_overflow_the_stack(tmp_path, run_python):
    path = tmp_path / "deep.mlir"
    path.write_text('"a.b"() ({' * 20_000 + "}) : () -> ()" * 20_000)
    done = run_python(f"""
        from castir.tools.opt import main
        assert main([{str(path)!r}, "--allow-unregistered-dialect"]) == 1
    """)
    assert done.stderr == f"castir-opt: error: {path} nests brackets more than 1000 deep\n"
