import textwrap

import pytest

import explorer

_PYTHON_HEADER = "from explorer.meanings import meaning, xp\n"
_TOY_OPS = """
include "mlir/IR/PatternBase.td"
def Toy_Dialect : Dialect { let name = "toy"; }
class Toy_Op<string mnemonic, dag inputs, dag outputs = (outs AnyType:$out), list<Trait> traits = []>
    : Op<Toy_Dialect, mnemonic, traits> {
  let arguments = inputs;
  let results = outputs;
}
def Toy_AddOp : Toy_Op<"add", (ins AnyType:$a, AnyType:$b)>;
def Toy_SubOp : Toy_Op<"sub", (ins AnyType:$a, AnyType:$b)>;
def Toy_NegOp : Toy_Op<"neg", (ins AnyType:$x)>;
def Toy_CopyOp : Toy_Op<"copy", (ins AnyType:$x)>;
def Toy_ShiftOp : Toy_Op<"shift", (ins AnyType:$x, DefaultValuedAttr<I64Attr, "3">:$by)>;
def Toy_TileOp : Toy_Op<"tile", (ins AnyType:$x, DefaultValuedAttr<I64Attr, "kSize">:$size)>;
def Toy_SquareOp : Toy_Op<"square", (ins AnyType:$x), (outs AnyType:$out), [Pure]>;
def Toy_NormOp : Toy_Op<"norm", (ins AnyType:$x, Optional<AnyType>:$scale, Variadic<AnyType>:$biases),
                        (outs AnyType:$out), [AttrSizedOperandSegments]>;
def Toy_SplitOp : Toy_Op<"split", (ins AnyType:$x), (outs AnyType:$low, AnyType:$high)>;
"""


@pytest.fixture
def python(tmp_path):
    """Writes a file of meanings, whose own text starts on line 3."""

    def write(text, name="meanings.py"):
        (tmp_path / name).write_text(_PYTHON_HEADER + textwrap.dedent(text))
        return tmp_path / name

    return write


@pytest.fixture
def tablegen(tmp_path):
    """Writes a file of patterns over the toy dialect."""
    (tmp_path / "ToyOps.td").write_text(_TOY_OPS)

    def write(text, name="patterns.td"):
        (tmp_path / name).write_text('include "ToyOps.td"\n' + textwrap.dedent(text))
        return tmp_path / name

    return write


@pytest.fixture
def program():
    """Makes a function of `%x` and `%y` that returns `%r`. `T` is their type, and `U` and `B` are ops' types."""

    def make(body, *dialects, type="tensor<4xf32>", result="T"):
        text = f"func.func @main(%x: T, %y: T) -> {result} {{\n{body}\nreturn %r : {result}\n}}"
        text = text.replace("U", "(T) -> T").replace("B", "(T, T) -> T").replace("T", type)
        return explorer.parse(text, dialects=dialects)

    return make
