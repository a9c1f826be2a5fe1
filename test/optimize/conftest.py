import numpy as np
import pytest


class Graph:
    """Writes linalg on tensors whose axes are letters, as in einsum."""

    def __init__(self, sizes, dynamic, element="f64"):
        self.sizes, self.dynamic, self.element = sizes, dynamic, element
        self.lines, self.parameters, self.axes = [], [], {}

    def type(self, axes, element=None):
        dims = ("?x" if x in self.dynamic else f"{self.sizes[x]}x" for x in axes)
        return f"tensor<{''.join(dims)}{element or self.element}>"

    def define(self, axes, text):
        name = f"%v{len(self.axes)}"
        self.axes[name] = axes
        self.lines.append(f"{name} = {text}")
        return name

    def parameter(self, axes):
        name = f"%p{len(self.axes)}"
        self.axes[name] = axes
        self.parameters.append(name)
        return name

    def empty(self, axes):
        sizes = ", ".join(f"%{x}" for x in axes if x in self.dynamic)
        return self.define(axes, f"tensor.empty({sizes}) : {self.type(axes)}")

    def generic(self, inputs, axes, body, start=None):
        """`body` reads %x0, %x1... and %out, and defines %y. A reduction needs a `start`."""
        out, e, result = self.empty(axes), self.element, self.type(axes)
        if start is not None:
            number = self.define("", f"arith.constant {start} : {e}")
            out = self.define(
                axes, f"linalg.fill ins({number} : {e}) outs({out} : {result}) -> {result}"
            )
        loops = list(dict.fromkeys(axes + "".join(self.axes[x] for x in inputs)))
        maps = (
            f"affine_map<({', '.join(loops)}) -> ({', '.join(self.axes[x])})>"
            for x in [*inputs, out]
        )
        kinds = ('"parallel"' if loop in axes else '"reduction"' for loop in loops)
        elements = "".join(f"%x{n}: {e}, " for n in range(len(inputs)))
        return self.define(
            axes,
            f"""linalg.generic {{indexing_maps = [{", ".join(maps)}],
              iterator_types = [{", ".join(kinds)}]}}
              ins({", ".join(inputs)} : {", ".join(self.type(self.axes[x]) for x in inputs)})
              outs({out} : {result}) {{
            ^bb0({elements}%out: {e}):
              {body}
              linalg.yield %y : {e}
            }} -> {result}""",
        )

    def text(self, name, *results):
        """Return a function of the parameters, and then of the sizes of the dynamic axes."""
        parameters = [f"{x}: {self.type(self.axes[x])}" for x in self.parameters]
        parameters += [f"%{x}: index" for x in self.dynamic]
        types = ", ".join(self.type(self.axes[x]) for x in results)
        head = f"func.func @{name}({', '.join(parameters)}) -> ({types}) {{"
        return "\n".join([head, *self.lines, f"return {', '.join(results)} : {types}", "}"])

    def arrays(self, dtype=np.float64):
        """Return small whole numbers for each parameter, so that sums are exact in any order."""
        random = np.random.default_rng(0)
        shapes = ([self.sizes[x] for x in self.axes[name]] for name in self.parameters)
        return [random.integers(-3, 4, shape).astype(dtype) for shape in shapes]

    def call(self, function, arrays):
        return function(*arrays, *(self.sizes[x] for x in self.dynamic))


@pytest.fixture(name="Graph")
def graph_class():
    return Graph
