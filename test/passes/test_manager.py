import enum
import functools
import inspect
import shlex
import tempfile
from pathlib import Path

import pytest
from mlir import ir

import castir as ct
from castir.passes.registry import lowerings_for, register_lowering
from castir.tools.opt import main

TWO_FUNCTIONS = """
func.func @f(%a: i32) -> i32 {
  %0 = arith.addi %a, %a : i32
  return %a : i32
}
func.func @g() { return }
"""


class Speed(enum.Enum):
    SLOW = 0
    FAST = 1


@pytest.fixture(autouse=True)
def keep_reproducers_here(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


@pytest.fixture
def module(context):
    return ir.Module.parse(TWO_FUNCTIONS)


def test_python_and_mlir_passes_mix_and_nest(module):
    seen, after = [], []

    @ct.register_pass("test-look")
    def look(op):
        seen.append((op.name, "addi" in str(op)))

    pipeline = "builtin.module(func.func(test-look, cse, test-look), test-look)"
    ct.run_passes(module, look, [pipeline], after_each=lambda name, op: after.append(name))
    assert [name[0] + str(int(has_add)) for name, has_add in seen] == [
        *("b1", "f1", "f0", "f0", "f0", "b0")
    ]
    assert after == ["test-look", *["test-look", "cse", "test-look"] * 2, "test-look"]


def test_a_function_pass_of_mlirs_nests_itself(context):
    module = ir.Module.parse("func.func @f() { affine.for %i = 0 to 8 { } return }")
    assert "step 4" in str(ct.run_passes(module, "affine-loop-tile{tile-size=4}"))


def test_options(module):
    calls = []

    @ct.register_pass("test-options")
    def options(
        op,
        max_size=1,
        *,
        quick: bool = False,
        sizes: tuple[int, ...] = (),
        label: str | None = None,
        speed: Speed = Speed.SLOW,
    ):
        calls.append((max_size, quick, sizes, label, speed))

    ct.run_passes(module, "test-options{max-size=-3 quick sizes=1,2 label='a, é)' speed=FAST}")
    assert calls == [(-3, True, (1, 2), "a, é)", Speed.FAST)]
    names = []
    given = functools.partial(options, sizes=(4, 5), label="x y", speed=Speed.FAST, quick=False)
    ct.run_passes(module, given, after_each=lambda name, op: names.append(name))
    ct.run_passes(module, *names)
    assert calls[1] == calls[2] == (1, False, (4, 5), "x y", Speed.FAST)
    for text, message in [
        ("size=1", "no option 'size'; its options: max-size, quick"),
        ("max-size=x", "takes int, not 'x'"),
        ("quick=maybe", "takes bool"),
    ]:
        with pytest.raises(ValueError, match=message):
            ct.run_passes(module, f"test-options{{{text}}}")


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("cses", "'cses' does not refer to a registered pass"),
        ("castir-lower-dialect", "did you mean 'castir-lower-dialects'"),
        ("func.func(cse", "missing '\\)'"),
        ("cse canonicalize", "expected name"),
        ("canonicalize{nonsense=1}", "canonicalize"),
        (3, "a function or a pipeline string"),
    ],
)
def test_a_bad_pipeline_is_refused_before_anything_runs(module, bad, message):
    with pytest.raises((TypeError, ValueError), match=message) as caught:
        ct.run_passes(module, "cse", bad)
    assert "addi" in str(module)
    assert {str(entry.path) for entry in caught.traceback} == {__file__}


def test_bad_names():
    for name in ("cse", "two words", lambda op: None):
        with pytest.raises(ValueError, match="name"):
            ct.register_pass(name)


def test_a_failure_gives_a_command_that_reproduces_it(module, capfd):
    with pytest.raises(ct.PassError, match="could not find a nested named sequence") as caught:
        ct.run_passes(module, "cse", "transform-interpreter")
    command = shlex.split(str(caught.value).partition("To reproduce: ")[2])
    assert "addi" in Path(command[1]).read_text()
    assert main(command[1:]) == 1
    assert "could not find a nested named sequence" in capfd.readouterr().err


def test_diagnostics_lead_to_the_users_line(context):
    with ct.Builder() as builder, builder.function("f", ct.f32) as (x,):
        line = inspect.currentframe().f_lineno + 1
        ct.ret(x * x)

    def product(op):
        return op.regions[0].blocks[0].operations[0].body.blocks[0].operations[0]

    def refuse(op):
        raise ct.PassError("no products", at=product(op))

    def corrupt(op):
        product(op).result.set_type(ir.IndexType.get())

    for python_pass, message in [(refuse, "no products"), (corrupt, "'arith.mulf' op")]:
        with pytest.raises(ct.PassError) as caught:
            ct.run_passes(builder.module, python_pass)
        assert f"{__file__}:{line}:16: error: {message}" in str(caught.value)
        assert "    ct.ret(x * x)" in str(caught.value)
    with pytest.raises(ct.PassError, match="the input of the pipeline does not verify"):
        ct.run_passes(builder.module, "cse")


def test_an_error_from_a_pass_that_succeeds_is_raised(run_python):
    run_python("""
        import castir as ct, pytest
        from mlir import ir
        text = "func.func @f(%m: memref<2x3xf32, affine_map<(i, j) -> (j, i)>>) { return }"
        for context in (ct.Context(), ir.Context()):
            with pytest.raises(ct.PassError, match="strided form"):
                passes = "finalize-memref-to-llvm,convert-to-llvm"
                ct.run_passes(ir.Module.parse(text, context), passes, reproducer=False)
    """)


def test_a_python_passes_exception_is_its_own(module):
    with pytest.raises(ZeroDivisionError) as caught:
        ct.run_passes(module, lambda op: 1 / 0)
    assert "The input is in" in caught.value.__notes__[0]


def test_a_lowering_defined_again_replaces_only_its_namesake(context):
    class Twins(ct.Dialect, name="twins"): ...

    class Left(Twins.Operation, name="left"): ...

    class Right(Twins.Operation, name="right"): ...

    calls = []
    for version in (1, 2):
        for root in (Left, Right):

            @Twins.lowering
            @ct.pattern(root)
            def drop(op, version=version):
                calls.append(version)
                return []

        @Twins.lowering
        @ct.TypeConversion
        def keep(type, version=version):
            calls.append(version)

    text = 'func.func private @f(i8) "twins.left"() : () -> () "twins.right"() : () -> ()'
    assert len(ct.run_passes(ir.Module.parse(text), "castir-lower-dialects").body.operations) == 1
    assert set(calls) == {2}


def test_lowerings_follow_one_dialect_into_another(context):
    class Low(ct.Dialect, name="low"): ...

    class High(ct.Dialect, name="high"): ...

    class Nop(Low.Operation, name="nop"): ...

    class Work(High.Operation, name="work"): ...

    class Task(High.Operation, name="task"): ...

    Low.lowering(ct.pattern(Nop)(lambda op: []))
    High.lowering(ct.pattern(Work)(lambda op: Nop()))
    High.lowering(ct.pattern(Task)(lambda op: Work()))
    assert lowerings_for(ir.Module.parse(TWO_FUNCTIONS)) == []
    module = ir.Module.parse('"high.task"() : () -> ()')
    assert not ct.run_passes(module, lowerings_for(module)).body.operations

    register_lowering("low", ct.pattern(Nop, benefit=2)(lambda op: Work()))
    with pytest.raises(ct.CompileError, match="keep producing"):
        ct.run_passes(ir.Module.parse('"high.task"() : () -> ()'), "castir-lower-dialects")
