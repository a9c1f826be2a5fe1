"""Integer division gives NumPy's results at the edges, where the processor would raise SIGFPE."""

import itertools

import numpy as np
import pytest

import castir as ct


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


EXACT = {
    "divs": truncated,
    "rems": lambda a, b: a - truncated(a, b) * b,
    "floordivs": lambda a, b: a // b,
    "ceildivs": lambda a, b: -(-a // b),
    "divu": lambda a, b: a // b,
    "remu": lambda a, b: a % b,
    "ceildivu": lambda a, b: -(-a // b),
}


def edges(bits):
    low = -(2 ** (bits - 1))
    return list(itertools.product([low, low + 1, -7, -2, -1, 0, 1, 2, 7, -low - 1], repeat=2))


def expected(stem, a, b, bits):
    if stem.endswith("u"):
        a, b = a % 2**bits, b % 2**bits
    return ((EXACT[stem](a, b) if b else 0) + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


@pytest.mark.parametrize(
    ("op", "kind", "bits"),
    [("arith.{}i %a, %b : i32", "i32", 32), ("index.{} %a, %b", "index", 64)],
)
@pytest.mark.parametrize("boundscheck", [True, False])
def test_scalars(op, kind, bits, boundscheck):
    functions = (
        f"func.func @{stem}(%a: {kind}, %b: {kind}) -> {kind} {{"
        f" %r = {op.format(stem)}\n return %r : {kind} }}"
        for stem in EXACT
    )
    library = ct.compile("\n".join(functions), boundscheck=boundscheck)
    for stem, (a, b) in itertools.product(EXACT, edges(bits)):
        assert library[stem](a, b) == expected(stem, a, b, bits), (stem, a, b)


@pytest.mark.parametrize("kind", ["tensor<?xi8>", "vector<100xi8>"])
def test_arrays(kind):
    f = ct.compile(f"""
    func.func @f(%a: {kind}, %b: {kind}) -> {kind} {{
      %r = arith.floordivsi %a, %b : {kind}
      return %r : {kind}
    }}""").f
    a, b = np.array(edges(8), np.int8).T.copy()
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(f(a, b), a // b)


def test_affine_constant_and_power():
    library = ct.compile("""
    func.func @affine(%a: index, %b: index) -> (index, index) {
      %q = affine.apply affine_map<(a)[b] -> (a floordiv b)>(%a)[%b]
      %r = affine.apply affine_map<(a)[b] -> (a mod b)>(%a)[%b]
      return %q, %r : index, index
    }
    func.func @by_zero(%a: i32) -> i32 {
      %zero = arith.constant 0 : i32
      %q = arith.divsi %a, %zero : i32
      return %q : i32
    }
    func.func @power(%a: i32, %b: i32) -> i32 {
      %p = math.ipowi %a, %b : i32
      return %p : i32
    }""")
    with np.errstate(all="ignore"):
        for a, b in edges(64):
            assert library.affine(a, b) == np.divmod(np.int64(a), np.int64(b)), (a, b)
    assert library.by_zero(5) == 0
    assert [library.power(*pair) for pair in [(0, -1), (0, 0), (3, 4)]] == [0, 1, 81]


@pytest.mark.parametrize("opt_level", [0, 3])
def test_named_linalg_op(opt_level):
    kind = "memref<?xi32>"
    text = f"""func.func @f(%a: {kind}, %b: {kind}) {{
      linalg.div ins(%a, %b : {kind}, {kind}) outs(%a : {kind})
      return
    }}"""
    a = np.array([7, -(2**31), 7], np.int32)
    ct.compile(text, opt_level=opt_level).f(a, np.array([0, -1, 2], np.int32))
    assert list(a) == [0, -(2**31), 3]
