"""Writes LLVM IR for the support code from Python. Every value is a 64-bit word, pointers too."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

Operand: TypeAlias = "Word | int"
WORD = 8


def _binary(instruction: str) -> Callable[["Word", Operand], "Word"]:
    return lambda left, right: left.code.word(f"{instruction} i64 {left}, {right}")


def _comparison(predicate: str) -> Callable[["Word", Any], "Word"]:
    def compare(left: "Word", right: Any) -> "Word":
        truth = left.code.define(f"icmp {predicate} i64 {left}, {right}")
        return left.code.word(f"zext i1 {truth} to i64")

    return compare


class Word:
    """A signed 64-bit value. Comparisons give 0 or 1, so `&` and `|` combine them."""

    def __init__(self, code: "Code", name: str) -> None:
        self.code = code
        self.name = name

    def __str__(self) -> str:
        return self.name

    def __bool__(self) -> bool:
        raise TypeError("a Word has no value until the code runs: use `with code.when(...)`")

    __add__ = __radd__ = _binary("add")
    __mul__ = __rmul__ = _binary("mul")
    __sub__, __floordiv__, __rshift__ = map(_binary, ("sub", "sdiv", "ashr"))
    __and__, __or__ = map(_binary, ("and", "or"))
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("slt", "sle", "sgt", "sge"))
    __eq__: Any = _comparison("eq")
    __ne__: Any = _comparison("ne")

    def _pointer(self, offset: Operand) -> str:
        base = self.code.define(f"inttoptr i64 {self} to ptr")
        return self.code.define(f"getelementptr i8, ptr {base}, i64 {offset}")

    def load(self, offset: Operand = 0, bits: int = 64) -> "Word":
        """Read the unsigned integer at `offset` bytes from this address."""
        value = self.code.word(f"load i{bits}, ptr {self._pointer(offset)}")
        return value if bits == 64 else self.code.word(f"zext i{bits} {value} to i64")

    def __getitem__(self, index: Operand) -> "Word":
        return self.load(index * WORD)

    def __setitem__(self, index: Operand, value: Operand) -> None:
        self.code.line(f"store i64 {value}, ptr {self._pointer(index * WORD)}")

    def as_int(self) -> "Word":
        """Read this result of a C function as an `int`, whose upper half is unspecified."""
        return self.code.word(f"sext i32 {self.code.define(f'trunc i64 {self} to i32')} to i64")

    def select(self, then: Operand, otherwise: Operand) -> "Word":
        """Return `then` if this is not zero."""
        return self.code.word(f"select i1 {self.code.truth(self)}, i64 {then}, i64 {otherwise}")


class Record:
    """Consecutive words at an address, named by `fields`."""

    address: Word
    _fields: Sequence[str]

    def __init__(self, fields: Sequence[str], address: Word) -> None:
        vars(self).update(_fields=fields, address=address)

    def __getattr__(self, name: str) -> Word:
        return self.address[self._fields.index(name)]

    def __setattr__(self, name: str, value: Operand) -> None:
        self.address[self._fields.index(name)] = value


class Code:
    """One function, as it is written."""

    def __init__(self, module: "Module") -> None:
        self.module = module
        self.lines: list[str] = []
        self.allocas: list[str] = []
        self.count = 0

    def line(self, instruction: str) -> None:
        self.lines.append(instruction)

    def fresh(self) -> str:
        self.count += 1
        return f"v{self.count}"

    def define(self, instruction: str) -> str:
        name = f"%{self.fresh()}"
        self.line(f"{name} = {instruction}")
        return name

    def word(self, instruction: str) -> Word:
        return Word(self, self.define(instruction))

    def truth(self, value: Word) -> str:
        return self.define(f"icmp ne i64 {value}, 0")

    def stack(self, size: Operand) -> Word:
        """Return the address of `size` bytes on the stack."""
        pointer = self.define(f"alloca i8, i64 {size}, align 16")
        if isinstance(size, int):
            self.allocas.append(self.lines.pop())
        return self.word(f"ptrtoint ptr {pointer} to i64")

    def variable(self, initial: Operand) -> "Variable":
        """Return a word that can be assigned."""
        return Variable(self, initial)

    def symbol(self, name: str) -> Word:
        """Return the address of a function of this module, or of outside data."""
        self.module.declarations.setdefault(name, f"@{name} = external global i8")
        return self.word(f"ptrtoint ptr @{name} to i64")

    def call(self, callee: "str | Word", *arguments: Operand, attributes: str = "") -> Word:
        """Call a function whose parameters are all integers or pointers."""
        if isinstance(callee, str):
            types = ", ".join("i64" for _ in arguments)
            declaration = f"declare i64 @{callee}({types}) nounwind nonlazybind {attributes}"
            self.module.declarations.setdefault(callee, declaration)
            target = f"@{callee}"
        else:
            target = self.define(f"inttoptr i64 {callee} to ptr")
        return self.word(f"call i64 {target}({', '.join(f'i64 {x}' for x in arguments)})")

    def jump(self, label: str, then: str) -> None:
        self.line(f"br label %{label}\n{then}:")

    @contextlib.contextmanager
    def when(self, condition: Word, *, rarely: bool = False) -> Iterator[None]:
        """Run the code inside only if `condition` is not zero."""
        then, end = self.fresh(), self.fresh()
        weights = ', !prof !{!"branch_weights", i32 1, i32 2000}' if rarely else ""
        self.line(f"br i1 {self.truth(condition)}, label %{then}, label %{end}{weights}\n{then}:")
        yield
        self.jump(end, end)

    def range(self, start: Operand, stop: Operand) -> Iterator[Word]:
        """Run the body of the `for` statement over this once for each index."""
        counter, head = self.variable(start), self.fresh()
        self.jump(head, head)
        index = counter.get()
        with self.when(index < stop):
            yield index
            counter.set(index + 1)
            self.jump(head, self.fresh())

    def give(self, result: Operand = 0) -> None:
        """Return from the function."""
        self.line(f"ret i64 {result}\n{self.fresh()}:")

    def give_if(self, condition: Word, result: Operand = 0) -> None:
        """Return from the function if `condition`, which is unusual, holds."""
        with self.when(condition, rarely=True):
            self.give(result)


class Variable:
    """A word that can be assigned."""

    def __init__(self, code: Code, initial: Operand) -> None:
        self.code = code
        self.pointer = code.define("alloca i64")
        code.allocas.append(code.lines.pop())
        self.set(initial)

    def get(self) -> Word:
        return self.code.word(f"load i64, ptr {self.pointer}")

    def set(self, value: Operand) -> None:
        self.code.line(f"store i64 {value}, ptr {self.pointer}")


Body: TypeAlias = Callable[..., "Operand | None"]


class Module:
    """Functions from Python bodies, which take a `Code` and a `Word` for each parameter."""

    def __init__(self) -> None:
        self.declarations: dict[str, str] = {}
        self.definitions: dict[str, str] = {}

    def add_word(self, name: str) -> None:
        """Define a global word."""
        self.definitions[name] = f"@{name} = hidden global i64 0"

    def add(self, *bodies: Body, attributes: str = "") -> None:
        """Define a function `castir_<name of body>` for each body."""
        for body in bodies:
            self._define(body, attributes)

    def _define(self, body: Body, attributes: str) -> None:
        code = Code(self)
        parameters = [Word(code, f"%a{i}") for i in range(body.__code__.co_argcount - 1)]
        result = body(code, *parameters)
        name = f"castir_{body.__name__}"
        listed = ", ".join(f"i64 {parameter}" for parameter in parameters)
        head = f"define hidden i64 @{name}({listed}) nounwind {attributes} {{"
        end = f"ret i64 {0 if result is None else result}\n}}"
        self.definitions[name] = "\n".join([head, *code.allocas, *code.lines, end])

    def text(self) -> str:
        """Return the module as LLVM IR."""
        return "\n".join((self.declarations | self.definitions).values())
