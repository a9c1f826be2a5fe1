import pytest
from mlir import ir

import castir as ct


def define(name, annotation):
    class Notebook(ct.Dialect, name=name): ...

    class Cell(Notebook.Type, name="cell"):
        content: annotation

    class Run(Notebook.Operation, name="run"):
        content: annotation

    return Notebook, Cell, Run


def test_a_context_made_before_the_class_has_it(context):
    _, cell, _ = define("late", int)
    assert type(ir.Type.parse("!late.cell<1>")) is cell


def test_defining_again_takes_effect_in_new_contexts():
    _, old_cell, old_run = define("again", int)
    with ct.Context():
        _, new_cell, new_run = define("again", str)
        assert type(ir.Type.parse("!again.cell<1>")) is old_cell
        module = ir.Module.parse('"again.run"() {content = 1} : () -> ()')
        assert type(module.body.operations[0]) is old_run
        with pytest.raises(ct.BuildError, match=r"defined again.*make a new ct\.Context"):
            new_cell.get("a")
    with pytest.raises(ct.BuildError, match="its own context entered"):
        _ = module.body.operations[0].content
    with ct.Context():
        assert type(ir.Type.parse('!again.cell<"a">')) is new_cell
        module = ir.Module.parse('"again.run"() {content = "a"} : () -> ()')
        assert type(module.body.operations[0]) is new_run
        with pytest.raises(ct.BuildError, match="use the new class"):
            old_run(1)


def test_a_plain_context_needs_load():
    dialect, cell, run = define("plain", int)
    with ir.Context(load_on_create_dialects=[]) as context, ir.Location.unknown():
        with pytest.raises(ct.BuildError, match="not loaded"):
            cell.get(1)
        dialect.load()
        dialect.load()
        assert cell.get(1).content == 1
        assert run(1).verify()
        context.enable_multithreading(True)
        with pytest.raises(ir.MLIRError, match="enable_multithreading"):
            run(1).verify()


@pytest.mark.parametrize("name", ["arith", "builtin", "castir", "a.b", "é", ""])
def test_bad_dialect_names(name):
    with pytest.raises(ValueError, match=r"built-in dialect|cannot name a dialect"):
        define(name, int)


def test_ops_parsed_before_their_definition_stay_readable(run_python):
    run_python("""
        import castir as ct
        from mlir import ir
        with ct.Context() as context:
            context.allow_unregistered_dialects = True
            module = ir.Module.parse('"early.op"() : () -> ()')
            class Early(ct.Dialect, name="early"): ...
            class Op(Early.Operation, name="op"): ...
            churn = [ir.StringAttr.get("x" * n) for n in range(300)]
            assert '"early.op"' in str(module)
            assert Op().verify()
    """)


def test_thousands_of_contexts_never_mix_classes_and_memory_stays_flat(run_python):
    run_python("""
        import resource
        import castir as ct
        from mlir import ir

        def define(name):
            class Dialect(ct.Dialect, name=name): ...
            class Type(Dialect.Type, name="t"):
                size: int
            class Op(Dialect.Operation, name="op"):
                result: ct.Result[Type]
            return Dialect, Type, Op

        dialects = [define(name) for name in "abc"]
        for index in range(3000):
            if index == 500:
                start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            dialect, cls, op = dialects[index % 3]
            make = ct.Context if index % 2 else ir.Context
            with make(load_on_create_dialects=[]):
                dialect.load()
                assert type(ir.Type.parse(f"!{dialect.name}.t<1>")) is cls
                assert type(op(cls.get(index)).result.type) is cls
        growth = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - start
        assert growth < 8000, f"{growth} KB"
    """)


def test_a_freed_contexts_class_is_not_given_to_an_irdl_type(run_python):
    run_python("""
        import castir as ct
        from mlir import ir
        from mlir.dialects import irdl

        class Mine(ct.Dialect, name="mine"): ...
        for name in "abcdefgh":
            type(Mine.Type)(name, (Mine.Type,), {}, name=name)
        for _ in range(300):
            ct.Context(load_on_create_dialects=[])
            with ir.Context(load_on_create_dialects=[]):
                irdl.load_dialects(ir.Module.parse("irdl.dialect @other { irdl.type @t {} }"))
                assert type(ir.Type.parse("!other.t")) is ir.Type
    """)
