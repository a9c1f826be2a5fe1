import html
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from mlir import ir

import castir as ct

HOSTILE = '</pre><script>alert("é")</script>\n&'


@ct.jit
def positive_sum(x: ct.MemRef[ct.f32, int]) -> ct.f32:
    total = 0.0
    for value in x:
        if value > 0:
            total += value
    return total


def text_of(page):
    return html.unescape(re.sub("<[^>]*>", "", page))


def hostile_module():
    with ct.Builder() as b, b.function(HOSTILE, ct.f32, names=[HOSTILE]) as (x,):
        ct.ret(x)
    return b.module


def test_highlighting_keeps_the_text():
    for module in (positive_sum.build(), hostile_module()):
        page = module._repr_html_()
        assert text_of(page) == str(module).rstrip()
        assert set(re.findall(r"</?(\w+)", page)) == {"pre", "span"}
    assert re.search("<span[^>]*>scf.for</span>", positive_sum._repr_html_())
    assert ir.Module.parse("module {}", ir.Context())._repr_html_() is None


def test_a_generic_function_shows_its_latest_specialisation():
    double = ct.jit(lambda x: x + x)
    assert double._repr_html_() is None
    double(np.int16(1))
    assert "(%arg0: i16) -> i16" in text_of(double._repr_html_())


def test_large_constants_are_left_out():
    with ct.Builder() as b, b.function("f"):
        ct.ret(np.arange(100_000))
    assert len(b.module._repr_html_()) < 2000


def labels_and_arrows(graph):
    root = ElementTree.fromstring(graph._repr_svg_())
    return [node.text for node in root.findall("{*}text")], len(root.findall("{*}path"))


def test_a_graph_has_every_op_and_use():
    module, ops = positive_sum.build(), []
    module.body.operations[0].walk(lambda op: ops.append(op) or ir.WalkResult.ADVANCE)
    labels, arrows = labels_and_arrows(ct.draw(positive_sum))
    assert {"func.func @positive_sum", "x: memref<?xf32>", "scf.for: f32"} <= set(labels)
    assert len(labels) == len(ops) + 3  # And the arguments of the function and the loop.
    assert arrows == sum(len(op.operands) for op in ops)


def test_names_stay_text_in_a_graph():
    labels, _ = labels_and_arrows(ct.draw(hostile_module()))
    assert labels[1].startswith('</pre><script>alert("é")</script>\\n&')


def test_a_huge_graph_is_refused():
    with ct.Builder() as b, b.function("f", ct.f32) as (x,):
        for _ in range(3000):
            x = x + x
    with pytest.raises(ValueError, match="more than 2000 ops"):
        ct.draw(b.module)
