"""Calls the whole public API with wrong, stale and foreign arguments, from a seed.

Every call must end in a result or an exception. `test_misuse.py` runs this in a process of its own.
"""

import contextlib
import enum
import faulthandler
import gc
import inspect
import itertools
import operator
import os
import random
import sys
import threading
import warnings

import ml_dtypes
import numpy as np
from mlir import ir

import castir as ct
import castir.taco as pt

TEXT = """
func.func @f(%x: memref<?xf32>, %i: index) -> f32 {
  %dead = arith.addi %i, %i : index
  %y = memref.load %x[%i] : memref<?xf32>
  return %y : f32
}"""
OPERATORS = [operator.add, operator.mul, operator.floordiv, operator.pow, operator.lshift]
OPERATORS += [operator.lt, operator.eq, operator.matmul, operator.iadd, operator.neg]
OPERATORS += [operator.getitem, operator.setitem, repr, str, len, list, np.sum, np.dot]
TYPES = [ct.f32, ct.u8, ct.index, ct.c64, ct.f4e2m1fn, ct.boolean, ct.mxfp4, ct.Vector[ct.i32, 4]]
TYPES += [ct.MemRef[ct.f32, int], ct.MemRef[ct.i4, 2, int], ct.Tensor[ct.bf16, int, 32]]


class Toy(ct.Dialect, name="misuse"): ...


class Box(Toy.Type, name="box"):
    size: int


class Wrap(Toy.Operation, name="wrap", traits=[ct.Pure]):
    value: ct.Operand
    result: ct.Result


@ct.jit
def kernel(x, i=0):
    return x[i]


def callback():
    calls = itertools.count()

    def call(*arguments):
        if next(calls) > 20:  # A loop that it drives must end.
            raise StopIteration
        return arguments[-1] if arguments else None

    return call


def stale_things():
    """Return ops and values that a pass or an erase has freed, and some of another context."""
    with ct.Context():
        module = ir.Module.parse(TEXT)
        dead = module.body.operations[0].regions[0].blocks[0].operations[0]
        things = [
            dead,
            dead.result,
            module,
            ir.F32Type.get(),
            ir.Attribute.parse("dense<1> : tensor<2xi8>"),
        ]
        ct.run_passes(module, "canonicalize")
        erased = module.body.operations[0].operation.clone(False)
        erased.erase()
    with ct.Builder() as b, b.function("closed", *TYPES) as arguments:
        things += [*arguments, b, erased]
    return things


def plain_things():
    square = np.arange(4, dtype=np.float32).reshape(2, 2)
    return [
        *(None, ..., True, 0, 1, -1, 3, 32, 2**70, -(2**63), 0.5, float("nan"), 1j, object()),
        *("", "f32", "i8", "mxfp4", 'a"\n\0é', "\ud800", TEXT, "cse", "ij,jk", b"ML\xefR\0"),
        *((), (2, 3), (-1,), [1, [2]], {"a": 1}, slice(1, None, -1), (None, 0), range(3)),
        *(
            np.float32,
            np.dtype("O"),
            ct.int4,
            ct.float4_e2m1fnx2,
            ct.bfloat16.with_lanes(3),
            *TYPES,
        ),
        *(square, square.T, square.astype(">f4"), square[0], np.zeros(()), np.zeros((0, 32))),
        *(np.ones(64, ml_dtypes.int4), np.array(["text"]), np.zeros(2, ct.mxfp4.numpy), np.int8(1)),
        *(
            callback(),
            callback(),
            ir.F32Type,
            Box,
            Wrap,
            kernel,
            ct.compile(TEXT),
            ct.compile(TEXT).f,
        ),
        *(pt.from_array(square), pt.csr, pt.compressed, *pt.get_index_vars(2)),
    ]


def public_callables():
    found = [getattr(module, name) for module in (ct, pt) for name in dir(module) if name[0] != "_"]
    # These two change the process for good.
    lasting = (ct.register_dtype, ct.register_lowering)
    found = [f for f in found if callable(f) and not isinstance(f, enum.EnumType)]
    return [f for f in found if f not in lasting] + [Box.get, Wrap, kernel]


def is_castirs(member):
    return getattr(member, "__module__", None) and member.__module__.startswith("castir")


def call_once(rng, functions, pool):
    function = rng.choice(functions if rng.random() < 0.6 else OPERATORS)
    arguments = rng.choices(pool, k=rng.choice([1, 1, 2, 2, 2, 3, 3, 4]))
    if function in OPERATORS and rng.random() < 0.5:
        owner = type(arguments[0])
        methods = [n for n in dir(owner) if n[0] != "_" and is_castirs(getattr(owner, n, None))]
        function = getattr(owner, rng.choice(methods)) if methods else function
    if function in OPERATORS and not is_castirs(type(arguments[0])):
        return  # That would test Python, NumPy or upstream.
    keywords = {}
    with contextlib.suppress(TypeError, ValueError):
        optional = [
            p for p in inspect.signature(function).parameters.values() if p.default is not p.empty
        ]
        keywords = {p.name: rng.choice(pool) for p in optional if rng.random() < 0.15}
    if os.environ.get("MISUSE_LOG"):
        print(
            function,
            [type(a) for a in arguments],
            {k: type(v) for k, v in keywords.items()},
            flush=True,
        )
    with contextlib.suppress(Exception):
        result = function(*arguments, **keywords)
        if isinstance(result, ct.Value):
            pool.append(result)


def session(seed, calls):
    rng, functions = random.Random(seed), public_callables()
    pool = plain_things() + stale_things()
    for _ in range(calls):
        call_once(rng, functions, pool)
    with contextlib.suppress(ct.BuildError), ct.Builder() as b, b.function("f", *TYPES) as live:
        pool += [*live * 6, b, ir.F32Type.get(), ir.IntegerType.get_signless(4), Box.get(1)]
        for _ in range(3 * calls):
            call_once(rng, functions, pool)
    # Let go of everything in an odd order, with calls in between.
    rng.shuffle(pool)
    while len(pool) > 1:
        del pool[-8:-1]
        call_once(rng, functions, pool)
        gc.collect(0)


def main(seed, calls):
    faulthandler.enable()
    warnings.simplefilter("ignore")
    session(seed, calls)
    threads = [threading.Thread(target=session, args=(seed + n, calls // 4)) for n in (1, 2, 3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if (child := os.fork()) == 0:
        session(seed + 4, calls // 4)
        os._exit(0)
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
