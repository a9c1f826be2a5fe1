"""Fused graphs give what NumPy gives, and make no more temporaries than they must."""

import random

import numpy as np
import pytest

import castir as ct

AXES = "ijk"
BINARY = {"addf": np.add, "subf": np.subtract, "maximumf": np.maximum}
REDUCTIONS = {"addf": (np.sum, "0.0"), "minimumf": (np.min, "0x7FF0000000000000")}


def spread(array, axes):
    """Give `array` all of AXES, with size 1 for those that it lacks."""
    ordered = np.einsum(f"{axes}->{''.join(sorted(axes))}", array)
    return np.expand_dims(ordered, [n for n, x in enumerate(AXES) if x not in axes])


def random_graph(Graph, seed):
    pick = random.Random(seed)
    sizes = {x: pick.choice([1, 2, 5, 19, 37]) for x in AXES}
    graph = Graph(sizes, [x for x in AXES if pick.random() < 0.5])

    def arranged(letters):
        letters = sorted(set(letters))
        return "".join(letters if pick.random() < 0.8 else pick.sample(letters, len(letters)))

    names = [graph.parameter(arranged(pick.sample(AXES, count))) for count in (1, 2, 3)]
    arrays = graph.arrays()
    values = {x: spread(array, graph.axes[x]) for x, array in zip(names, arrays, strict=True)}
    for _ in range(pick.randint(3, 9)):
        a, b, kind = pick.choice(names[-2:]), pick.choice(names), pick.random()
        own, both = graph.axes[a], graph.axes[a] + graph.axes[b]
        if kind < 0.45 or not own:
            op = pick.choice(list(BINARY))
            name = graph.generic([a, b], arranged(both), f"%y = arith.{op} %x0, %x1 : f64")
            value = BINARY[op](values[a], values[b])
        elif kind < 0.55:
            name, value = graph.generic([a], arranged(own), "%y = arith.negf %x0 : f64"), -values[a]
        elif kind < 0.65:
            axes = arranged(own)
            loop = pick.randrange(len(axes))
            body = f"""%at = linalg.index {loop} : index
              %whole = arith.index_cast %at : index to i64
              %real = arith.sitofp %whole : i64 to f64
              %y = arith.addf %x0, %real : f64"""
            name = graph.generic([a], axes, body)
            value = values[a] + spread(np.arange(sizes[axes[loop]]), axes[loop])
        elif kind < 0.9:
            op = pick.choice(list(REDUCTIONS))
            (function, start), gone = REDUCTIONS[op], {own[-1], pick.choice(own[-1] * 2 + own)}
            body = f"%y = arith.{op} %out, %x0 : f64"
            name = graph.generic([a], arranged(set(own) - gone), body, start)
            value = function(values[a], tuple(map(AXES.index, gone)), keepdims=True)
        else:
            gone = pick.choice(both)
            body = "%m = arith.mulf %x0, %x1 : f64\n%y = arith.addf %out, %m : f64"
            name = graph.generic([a, b], arranged(set(both) - {gone}), body, "0.0")
            value = (values[a] * values[b]).sum(AXES.index(gone), keepdims=True)
        names.append(name)
        values[name] = value
    wanted = [names[-1], pick.choice(names[2:])]
    return graph, arrays, wanted, [values[name] for name in wanted]


@pytest.mark.parametrize("batch", range(4))
def test_random_graphs(Graph, batch):
    for seed in range(20 * batch, 20 * batch + 20):
        graph, arrays, wanted, expected = random_graph(Graph, seed)
        f = ct.compile(graph.text("f", *wanted), opt_level=1).f
        for name, actual, value in zip(wanted, graph.call(f, arrays), expected, strict=True):
            np.testing.assert_allclose(spread(actual, graph.axes[name]), value, err_msg=str(seed))


def allocations(library):
    lines = library.stages["bufferize"].splitlines()
    return [line.rpartition(" : ")[2].split(" loc")[0] for line in lines if "memref.alloc" in line]


def test_a_diamond_has_no_temporary(Graph):
    graph = Graph({"i": 7}, "i")
    shared = graph.generic([graph.parameter("i")], "i", "%y = math.exp %x0 : f64")
    side = graph.generic([shared], "i", "%y = math.sqrt %x0 : f64")
    result = graph.generic([shared, side], "i", "%y = arith.addf %x0, %x1 : f64")
    library = ct.compile(graph.text("f", result))
    assert allocations(library) == ["memref<?xf64>"]
    assert library.stages["bufferize"].count("math.exp") == 1


def test_work_is_not_repeated_for_a_broadcast(Graph):
    graph = Graph({"i": 7, "j": 3}, "ij")
    costly = graph.generic([graph.parameter("j")], "j", "%y = math.sin %x0 : f64")
    result = graph.generic([graph.parameter("ij"), costly], "ij", "%y = arith.addf %x0, %x1 : f64")
    assert allocations(ct.compile(graph.text("f", result))) == ["memref<?xf64>", "memref<?x?xf64>"]


def test_softmax_keeps_only_a_row(Graph):
    graph = Graph({"i": 3, "j": 5, "k": 70}, "ijk")
    x = graph.parameter("ijk")
    top = graph.generic([x], "ij", "%y = arith.maximumf %out, %x0 : f64", "-1.0e300")
    e = graph.generic([x, top], "ijk", "%d = arith.subf %x0, %x1 : f64\n%y = math.exp %d : f64")
    total = graph.generic([e], "ij", "%y = arith.addf %out, %x0 : f64", "0.0")
    result = graph.generic([e, total], "ijk", "%y = arith.divf %x0, %x1 : f64")
    library, arrays = ct.compile(graph.text("f", result)), graph.arrays()
    expected = np.exp(arrays[0]) / np.exp(arrays[0]).sum(-1, keepdims=True)
    np.testing.assert_allclose(graph.call(library.f, arrays), expected, rtol=1e-14)
    assert [kind for kind in allocations(library) if "?x?" in kind] == ["memref<?x?x?xf64>"]


def test_a_read_does_not_move_past_a_write():
    f = ct.compile("""
    func.func @f(%m: memref<4xf32>, %v: f32) -> tensor<4xf32> {
      %t = bufferization.to_tensor %m restrict : memref<4xf32> to tensor<4xf32>
      %early = arith.negf %t : tensor<4xf32>
      linalg.fill ins(%v : f32) outs(%m : memref<4xf32>)
      %late = arith.addf %early, %early : tensor<4xf32>
      return %late : tensor<4xf32>
    }""").f
    np.testing.assert_array_equal(f(np.ones(4, np.float32), 9), [-2] * 4)


def test_a_reduction_sees_through_a_reshape():
    library = ct.compile("""
    func.func @f(%x: tensor<?x32xf32>, %zero: tensor<f32>) -> tensor<f32> {
      %square = arith.mulf %x, %x : tensor<?x32xf32>
      %flat = tensor.collapse_shape %square [[0, 1]] : tensor<?x32xf32> into tensor<?xf32>
      %sum = linalg.reduce {arith.addf} ins(%flat : tensor<?xf32>) outs(%zero : tensor<f32>)
        dimensions = [0]
      return %sum : tensor<f32>
    }""")
    assert library.f(np.full((5, 32), 2, np.float32), np.zeros((), np.float32)) == 640
    assert allocations(library) == ["memref<f32>"]


def test_a_loop_keeps_its_extent_when_its_only_operand_is_fused():
    assert ct.jit(lambda n: (ct.arange(n) * 2).sum())(100) == 9900


@pytest.mark.parametrize("shape", [(0, 3), (3, 0)])
def test_rows_of_an_empty_tensor(shape):
    @ct.jit
    def centred(x: ct.Tensor[(ct.f32, *shape)]):
        return x - x.sum(axis=1, keepdims=True)

    assert centred(np.zeros(shape, np.float32)).shape == shape
