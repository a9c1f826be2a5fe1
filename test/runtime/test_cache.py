"""The disk cache: what hits, what must not, and that no state of the folder does harm."""

import errno
import os
import stat

import pytest
from mlir import ir

import castir as ct
from castir.runtime import cache, lowering


def constant(number):
    return f"func.func @f() -> i64 {{\n%c = arith.constant {number} : i64\nreturn %c : i64 }}"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    ct.compile(constant(0), cache=False)  # The support code is no part of these tests.
    monkeypatch.setenv("CASTIR_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("CASTIR_NO_CACHE", raising=False)
    return tmp_path / "cache"


@pytest.fixture
def compiles(monkeypatch):
    """A list with an item for each run of LLVM."""
    runs, to_llvm = [], lowering.Lowering.to_llvm
    monkeypatch.setattr(lowering.Lowering, "to_llvm", lambda *a: runs.append(1) or to_llvm(*a))
    return runs


def test_the_key_covers_source_and_options(folder, compiles):
    variants = [{}, {"opt_level": 1}, {"fastmath": True}, {"boundscheck": False}]
    variants += [{"passes": ["cse"]}, {"passes": {"llvm": ["cse"]}}, {"pipeline": ["cse"]}]
    for _ in range(2):
        assert all(ct.compile(constant(1), **options).f() == 1 for options in variants)
        assert ct.compile(constant(2)).f() == 2
        assert len(compiles) == len(variants) + 1
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


@pytest.mark.parametrize("stage", ["dialects", "loops"])
def test_a_users_pass_always_runs(folder, stage):
    for number in (5, 6):

        @ct.register_pass("set-constant")
        def change(module, number=number):
            op = module.regions[0].blocks[0].operations[0].regions[0].blocks[0].operations[0]
            op.attributes["value"] = ir.Attribute.parse(f"{number} : i64")

        for spelling in (change, "set-constant"):
            assert ct.compile(constant(1), passes={stage: [spelling]}).f() == number


def test_another_process_needs_no_compiler(folder, run_python):
    script = """
    import sys
    import castir as ct

    lib = ct.compile('''
    func.func private @g(f32) -> f32
    func.func @f(%x: f32, %n: index) -> (f32, memref<?xf32>) {
      %y = call @g(%x) : (f32) -> f32
      %z = math.cbrt %y : f32
      %m = memref.alloc(%n) : memref<?xf32>
      return %z, %m : f32, memref<?xf32>
    }''', callbacks={"g": lambda x: 2 * x})
    print(lib.f(4, 1)[0], "castir.runtime.lowering" in sys.modules)
    """
    assert [run_python(script).stdout for _ in range(2)] == ["2.0 True\n", "2.0 False\n"]


def test_a_damaged_or_swapped_entry_is_a_miss(folder, compiles):
    ct.compile(constant(1))
    (path,) = folder.iterdir()
    whole = path.read_bytes()
    ct.compile(constant(2))
    (other,) = set(folder.iterdir()) - {path}
    for damaged in (b"", whole[:-9], whole[:99] + b"??" + whole[101:], other.read_bytes()):
        path.write_bytes(damaged)
        assert ct.compile(constant(1)).f() == 1
    assert len(compiles) == 6


def test_an_unusable_folder_is_left_alone(folder, monkeypatch):
    folder.write_text("a file")
    assert ct.compile(constant(1)).f() == 1
    folder.unlink()
    folder.mkdir()
    folder.chmod(0o777)
    assert ct.compile(constant(1)).f() == 1
    folder.chmod(0o700)
    assert ct.compile(constant(1), cache=False).f() == 1
    with monkeypatch.context() as patch:
        patch.setenv("CASTIR_NO_CACHE", "1")
        assert ct.compile(constant(1)).f() == 1

    def full(*paths):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    assert ct.compile(constant(1)).f() == 1
    assert not list(folder.iterdir())


def test_the_folder_is_bounded(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 64_000)
    folder.mkdir(0o700)
    (folder / "notes.txt").write_text("not castir's")
    keys = [cache.key(number) for number in range(100)]
    for key in keys:
        cache.write(key, bytes(2000))
    assert sum(path.stat().st_size for path in folder.iterdir()) <= 64_000
    assert cache.read(keys[0]) is None and (folder / "notes.txt").exists()
    assert cache.read(keys[-1]) == bytes(2000)
