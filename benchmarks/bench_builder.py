"""Building IR, beside upstream's generated builders; and starting up."""

import contextlib
import time
from collections.abc import Callable, Iterator
from functools import partial

import harness
from harness import Comparison, Seconds

OPS = 100_000
LITERALS = "a literal in each, which upstream makes anew"
FLOOR = (
    "The row for the floor shows why: making an op through the bindings and wrapping its result, "
    "with no checks and no location, already takes nearly half of a generated builder's time. "
    "As much again goes, in Python, to finding the user's line, the insertion point, the operands' "
    "scope and the result's class. A loop adds about 20 µs to infer the types of its carry."
)


def _timed(build: Callable[[], float]) -> Callable[[], Seconds]:
    return lambda: Seconds(build())


def castir_stream(kind: str, ops: int) -> Callable[[], Seconds]:
    """A stream of about `ops` ops, each with the file, line and column of this code."""
    import castir as ct

    def mixed(x, y, n, m, h, a):
        for _ in range(ops // 10):
            x = (x + y) * 0.5
            y = x - h
            n = (n + 3) ^ m
            m = ct.where(x < y, n, m) & n

    def constants(x, y, n, m, h, a):
        for _ in range(ops // 4):
            x = x * 0.5 + 1
            n = (n + 3) & 255

    def same_type(x, y, n, m, h, a):
        for _ in range(ops // 2):
            x = x + y
            n = n * m

    def loops(x, y, n, m, h, a):
        def body(i, total):
            for _ in range(4):
                v = a[i] * 0.5 + y
                a[i] = v
                total = total + v
            return total

        size = a.shape[0]
        for _ in range(ops // 22):
            x = ct.fori_loop(0, size, body, x)

    stream = {"mixed": mixed, "same type": same_type, "loops": loops, LITERALS: constants}[kind]
    types = ct.f32, ct.f32, ct.i32, ct.i32, ct.bf16, ct.MemRef[ct.f32, int]

    def build() -> float:
        with ct.Builder() as b, b.function("f", *types) as arguments:
            start = time.perf_counter()
            stream(*arguments)
            return time.perf_counter() - start

    return _timed(build)


def upstream_stream(kind: str, ops: int, tracebacks: bool) -> Callable[[], Seconds]:
    """The same programs. Like castir's, they make each constant once, but for LITERALS."""
    from mlir import ir
    from mlir.dialects import arith, func, memref, scf

    def mixed(x, y, n, m, h, a):
        f32, half, three = x.type, arith.constant(x.type, 0.5), arith.constant(n.type, 3)
        for _ in range(ops // 10):
            x = arith.mulf(arith.addf(x, y), half)
            y = arith.subf(x, arith.extf(f32, h))
            n = arith.xori(arith.addi(n, three), m)
            m = arith.andi(arith.select(arith.cmpf(arith.CmpFPredicate.OLT, x, y), n, m), n)

    def constants(x, y, n, m, h, a):
        f32, i32, constant = x.type, n.type, arith.constant
        for _ in range(ops // 4):
            x = arith.addf(arith.mulf(x, constant(f32, 0.5)), constant(f32, 1.0))
            n = arith.andi(arith.addi(n, constant(i32, 3)), constant(i32, 255))

    def same_type(x, y, n, m, h, a):
        for _ in range(ops // 2):
            x = arith.addf(x, y)
            n = arith.muli(n, m)

    def loops(x, y, n, m, h, a):
        zero, one = (arith.constant(ir.IndexType.get(), k) for k in (0, 1))
        size, f32 = memref.dim(a, zero), x.type
        for _ in range(ops // 22):
            loop = scf.ForOp(zero, size, one, [x])
            with ir.InsertionPoint(loop.body):
                i, total = loop.body.arguments
                half = arith.constant(f32, 0.5)
                for _ in range(4):
                    v = arith.addf(arith.mulf(memref.load(a, [i]), half), y)
                    memref.store(v, a, [i])
                    total = arith.addf(total, v)
                scf.yield_([total])
            x = loop.result

    stream = {"mixed": mixed, "same type": same_type, "loops": loops, LITERALS: constants}[kind]

    def build() -> float:
        with ir.Context(), ir.Location.unknown():
            module = ir.Module.create()
            signature = ir.Type.parse("(f32, f32, i32, i32, bf16, memref<?xf32>) -> ()")
            block = func.FuncOp("f", signature, ip=ir.InsertionPoint(module.body)).add_entry_block()
            locations = ir.loc_tracebacks() if tracebacks else contextlib.nullcontext()
            with ir.InsertionPoint(block), locations:
                start = time.perf_counter()
                stream(*block.arguments)
                return time.perf_counter() - start

    return _timed(build)


def floor_stream(ops: int) -> Callable[[], Seconds]:
    """The least that any typed builder on these bindings must do for an op."""
    from mlir import ir

    class Typed(ir.Value):
        __slots__ = ()

        def __add__(self, other):
            return create("arith.addf", types, (self, other), None, None, 0, here, point).result

    create = ir.Operation.create
    ir.register_value_caster(ir.F32Type.static_typeid)(Typed)
    context = ir.Context()
    here, types, point = ir.Location.unknown(context), (ir.F32Type.get(context),), None

    def build() -> float:
        nonlocal point
        module = ir.Module.parse("%0 = arith.constant 1.0 : f32", context)
        x, point = module.body.operations[0].result, ir.InsertionPoint(module.body)
        y, start = x, time.perf_counter()
        for _ in range(ops):
            x = x + y
        return time.perf_counter() - start

    return _timed(build)


def comparisons() -> Iterator[Comparison]:
    for kind, ops, tracebacks, target in (
        ("mixed", OPS, False, 2),
        ("mixed", OPS, True, 3),
        ("mixed", 10 * OPS, False, 2),
        ("same type", OPS, False, 2),
        (LITERALS, OPS, False, 2),
        ("loops", OPS, False, 2),
    ):
        yield Comparison(
            f"build one op of {ops:,}: {kind}",
            partial(castir_stream, kind, ops),
            "upstream, loc_tracebacks" if tracebacks else "upstream, no locations",
            partial(upstream_stream, kind, ops, tracebacks),
            target=target,
            per=ops,
            rounds=9 if ops == OPS else 3,
            note=FLOOR,
        )
    peer = "upstream, no locations", partial(upstream_stream, "same type", OPS, False)
    yield Comparison("the floor, without castir", partial(floor_stream, OPS), *peer, per=OPS)
    yield Comparison(
        "import and first Context",
        harness.fresh_process("import castir as ct; ct.Context()"),
        "upstream",
        harness.fresh_process("from mlir import ir; ir.Context()"),
        target=1 / 1.2,
        rounds=40,
        note="The dtype table, the casters and the dialect's classes are loaded too.",
    )


if __name__ == "__main__":
    harness.main(comparisons)
