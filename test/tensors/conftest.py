import warnings

import numpy as np
import pytest

import castir as ct

# The ways in which an array can reach a function.
FORMS = ("memref", "static tensor", "dynamic tensor")


def _type_of(argument, form):
    if not isinstance(argument, np.ndarray):
        return type(argument) if type(argument) in (int, float, bool) else argument.dtype
    dims = [size if form == "static tensor" or size == 1 else int for size in argument.shape]
    return ct.Tensor[(argument.dtype, *dims)]


def _compiled(function, arguments, form, options):
    if form == "memref":
        return ct.jit(**options)(function)
    with ct.Builder() as b, b.function("f", *(_type_of(x, form) for x in arguments)) as values:
        ct.ret(function(*values))
    return ct.compile(b.module, **options).f


def _same_layout(argument):
    """Return a copy that has the strides of `argument`."""
    if not isinstance(argument, np.ndarray) or not argument.flags.writeable:
        return argument
    base = argument if argument.base is None else argument.base
    offset = argument.ctypes.data - base.ctypes.data if argument.size else 0
    memory = base.copy("K").ravel("K").view(np.uint8)
    return np.ndarray(argument.shape, argument.dtype, memory, offset, argument.strides)


def _assert_same(actual, expected, rtol, where):
    if expected is None:
        assert actual is None
        return
    assert isinstance(actual, np.ndarray) == isinstance(expected, np.ndarray), where
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), where
    d = ct.dtype(expected.dtype)
    wide = np.clongdouble if d.is_complex else np.longdouble
    if expected.dtype.isbuiltin != 1:
        wide = np.complex128 if d.is_complex else np.float64
    actual, expected = actual.astype(wide), expected.astype(wide)
    tolerance = rtol if d.kind in "fc" else 0
    np.testing.assert_allclose(actual, expected, tolerance, tolerance, err_msg=where)


def _agrees(function, *arguments, form="memref", rtol=0, **options):
    theirs, ours = ([_same_layout(x) for x in arguments] for _ in range(2))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = function(*theirs)
    actual = _compiled(function, arguments, form, options)(*ours)
    if isinstance(expected, tuple) and len(expected) == 1 and not isinstance(actual, tuple):
        actual = (actual,)
    pairs = zip(*(x if isinstance(x, tuple) else (x,) for x in (actual, expected)), strict=True)
    for number, pair in enumerate(pairs):
        _assert_same(*pair, rtol, f"result {number}")
    for number, pair in enumerate(zip(ours, theirs, strict=True)):
        _assert_same(*pair, rtol, f"argument {number}")


@pytest.fixture(scope="session")
def agrees():
    """Require that a function, compiled, gives and stores what it does on NumPy's arrays."""
    return _agrees


@pytest.fixture(params=FORMS)
def form(request):
    return request.param


@pytest.fixture(scope="session")
def build():
    """Return the module of a function of values of some types."""

    def build(function, *types):
        with ct.Builder() as b, b.function("f", *types) as values:
            result = function(*values)
            ct.ret(() if result is None else result)
        return b.module

    return build


@pytest.fixture(scope="session")
def numbers():
    """Return an array of small whole numbers, whose sums are exact in any order."""

    def numbers(*shape, dtype="float32", low=-4, high=5, seed=0):
        generator = np.random.default_rng([seed, *shape])
        return np.asarray(generator.integers(low, high, shape)).astype(ct.dtype(dtype).numpy)

    return numbers
