"""Each expression is computed twice: by NumPy, and as a meaning."""

import math

import numpy as np
import pytest

import explorer
from explorer.meanings import meaning, xp
from ir.builtin.types import Type, element_of

VALUES = {
    "x": np.array([[-1.5, 0.25, 2.5], [3.0, -0.75, 0.5]], np.float32),
    "y": np.array([2.0, -3.0, 0.5], np.float32),
    "i": np.array([[-7, 7, 0], [5, -3, 100]], np.int32),
    "odd": np.array([1.0, np.nan, np.inf, -np.inf], np.float32),
}
OPERATORS = """
    x + y; 1 - x; 2 * x; y / x; 1 / x; x ** 2; 2 ** x; x % y; -x; abs(x); x @ y; y @ x.T; x.T @ x; y @ y;
    i // 2; i // -2; i % -3; 9 // (i | 1); i & 6; i ^ 5; ~i; i << 2; i >> 1; i.astype(np.uint32) >> 1;
    x < y; x <= 0.25; 0.25 < x; x >= y; x == 0.5; odd != odd; (x > 0) & (i > 0); np.float32(2) * x;
    np.arange(3, dtype=np.float32) - x; x[None, :, None] @ xp.stack([x.T, x.T])[:, None];
    x[1]; x[-1, 1]; x[:, ::-2]; x[..., None, 1:]; x[:, 3:]; sum(x); x * len(x) * x.ndim * x.size;
    x.reshape(3, 2); x.reshape(-1); x.transpose(1, 0); x.astype(np.int32); x.astype('float16');
    np.ones(3, np.float32) < x; np.float32(0.5) >= x; np.float32(0.5) == x; np.int32(9) // (i | 1); np.int32(9) % (i | 1);
    x * np.finfo(x.dtype).eps; i + np.iinfo(i.dtype).min // 2; x + np.ones(3, x.dtype); i * i.dtype.itemsize
"""
FUNCTIONS = """
    xp.abs(i); xp.sign(x); xp.floor(x); xp.ceil(x); xp.round(x); xp.sqrt(abs(x)); xp.exp(x); xp.expm1(x);
    xp.log(abs(x)); xp.log1p(abs(x)); xp.sin(x * xp.pi / 7); xp.cos(x); xp.tan(x); xp.tanh(x); xp.atan2(x, y);
    xp.maximum(x, 0); xp.minimum(odd, 0); xp.clip(x, -1, y); xp.clip(x, None, 1); xp.fmod(i, 3);
    xp.where(x > 0, x, -xp.inf); xp.where(i, xp.nan, y); xp.where(x > 0, 1, 0.5).astype(np.float32);
    xp.isnan(odd); xp.isinf(odd); xp.isfinite(odd); xp.isnan(i); xp.isinf(i); xp.isfinite(i); xp.isfinite(i > 0);
    xp.isinf(i > 0); xp.isinf(xp.full_like(i, 2**31 - 1)); xp.isfinite(i.astype(np.uint8));
    xp.sum(x); xp.sum(x, -1, keepdims=True); xp.prod(x, 0); xp.mean(x, (0, 1)); xp.max(x, 1); xp.min(i, 0);
    xp.max(odd); xp.any(x > 2.7, 1); xp.all(i, 0); xp.argmax(x); xp.argmin(x, 1, keepdims=True); xp.argmax(odd);
    xp.argmin(odd); xp.cumsum(x); xp.cumsum(x, -1); xp.matmul(x, x.T); xp.einsum('ij,j->ji', x, y);
    xp.reshape(x, (-1, 2)); xp.transpose(x); xp.transpose(x[None], (-1, 0, 1)); xp.swapaxes(x[None], 0, -1);
    xp.broadcast_to(y, (2, 3)); xp.expand_dims(x, (-1, 0)); xp.squeeze(x[None, :1]); xp.squeeze(x[None, :1], 1);
    xp.flip(x, -1); xp.concatenate([x, x[:, :1]], -1); xp.stack([y, -y], -1); xp.pad(x, 1);
    xp.pad(x, [(0, 1), (2, 0)], constant_values=7); xp.take(x, [2, -1, 0], 1); xp.take(x, i % 6 - 3);
    xp.astype(i, np.float32); xp.asarray([1, 2], np.int8); xp.arange(7, 1, -2, dtype=np.int32);
    xp.full((2,), 3, np.int16); xp.zeros(2, np.float32); xp.ones((1, 2), np.int32); xp.full_like(x, 2);
    xp.zeros_like(i); xp.ones_like(x)
"""
BEYOND_NUMPY = {
    "xp.rsqrt(abs(x))": 1 / np.sqrt(abs(VALUES["x"])),
    "xp.erf(y)": np.array([math.erf(each) for each in VALUES["y"]], np.float32),
    "i.astype('i8')": VALUES["i"].astype(np.int8),
    "xp.asarray([0.5]) + xp.arange(2).astype('f32')": np.array([0.5, 1.5], np.float32),
    "x.reshape(xp.abs(i[1, 1]).tolist(), -1)": VALUES["x"].reshape(3, 2),
    "100 // i": np.array([[-15, 14, 0], [20, -34, 1]], np.int32),
    "100 % i + xp.fmod(100, i)": np.array([[-3, 4, 0], [0, -1, 0]], np.int32),
}


def computed(expression, like):
    types = [str(Type.tensor(array.shape, element_of(array.dtype))) for array in (*VALUES.values(), like)]
    arguments = ", ".join(f"%{name}: {type}" for name, type in zip(VALUES, types, strict=False))
    text = f"""func.func @main({arguments}) -> {types[-1]} {{
      %0 = "my.op"(%x, %y, %i, %odd) : ({", ".join(types[:-1])}) -> {types[-1]}
      return %0 : {types[-1]}
    }}"""

    @meaning("my.op")
    def evaluate(*arrays):
        return eval(expression, {"xp": xp, "np": np, **dict(zip(VALUES, arrays, strict=True))})

    module = explorer.parse(text, dialects=[evaluate])
    return explorer.run(module, list(VALUES.values()), device="reference").outputs[0]


@pytest.mark.parametrize("expression", [each.strip() for each in f"{OPERATORS};{FUNCTIONS}".split(";")])
def test_an_expression_gives_what_numpy_gives(expression):
    expected = np.asarray(eval(expression, {"xp": np, "np": np, **VALUES}))
    np.testing.assert_allclose(computed(expression, expected), expected, rtol=1e-6, strict=True)


@pytest.mark.parametrize("expression", BEYOND_NUMPY)
def test_what_numpy_lacks(expression):
    expected = BEYOND_NUMPY[expression]
    np.testing.assert_allclose(computed(expression, expected), expected, rtol=1e-6, strict=True)


@pytest.mark.parametrize(
    "condition",
    [
        "x.dtype == 'f32' and x.dtype == 'float32' and np.float32 == x.dtype and np.dtype('f4') == x.dtype",
        "i.astype('i8').dtype == 'i8' and i.astype('i64').dtype != 'i8' and i.astype('ui8').dtype.kind == 'u'",
        "x.dtype in ('f16', 'f32') and i.dtype not in ['i4', 'f32'] and x.dtype == y.dtype != i.dtype",
        "x.dtype.name == 'f32' and x.dtype.name == 'float32' and str(x.dtype) == 'float32'",
        "x.astype('bf16').dtype.kind == 'f' and (x > 0).dtype == 'i1' and (x > 0).dtype == bool",
    ],
)
def test_a_type_equals_each_of_its_spellings_and_no_other(condition):
    np.testing.assert_array_equal(computed(f"x if {condition} else -x", VALUES["x"]), VALUES["x"])


@pytest.mark.parametrize(
    "view",
    [
        "x",
        "x[0]",
        "x.T",
        "x.reshape(-1)",
        "xp.flip(x)",
        "xp.squeeze(x)",
        "xp.expand_dims(x, 0)",
        "xp.asarray(x, 'f32')",
    ],
)
def test_an_in_place_operator_is_refused_only_if_an_alias_could_tell(view):
    expected = eval(view.replace("f32", "float32"), {"xp": np, **VALUES}) * 2
    np.testing.assert_array_equal(computed(f"({view}).__iadd__({view})", expected), expected)
    for expression in (f"[({view}).__imul__(2), x][1]", f"[{view}, x.__isub__(1)][0] + 1"):
        with pytest.raises(explorer.InputError, match="after an in-place operator"):
            computed(expression, VALUES["x"])


def test_every_function_has_a_case():
    assert [name for name in xp.__all__ if f"xp.{name}" not in FUNCTIONS + "".join(BEYOND_NUMPY)] == []


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("x if x > 0 else -x", "no truth value.*xp.where"),
        ("max(x, 0)", "xp.maximum"),
        ("np.exp(x)", "use the functions of xp"),
        ("__import__('math').exp(x)", "not a Python number"),
        ("x + i", "f32 and i32 are not promoted"),
        ("i * 0.5", "0.5 does not fit an array of i32"),
        ("i.astype('i8') + 200", "200 does not fit an array of i8"),
        ("i / 2", "/ needs floats"),
        ("x // 2", "// needs integers"),
        ("(x > 0).sum()", "sum needs numbers"),
        ("i.mean()", "mean needs floats"),
        ("x[x > 0]", "use xp.take or xp.where"),
        ("xp.sqrt(2.0)", "use Python's math"),
        ("x.astype('real')", "expected an element type"),
        ("x if x.dtype == 'float' else -x", "expected an element type"),
        ("x if x.dtype in {'float32'} else -x", "cannot be a key"),
        ("np.zeros(3, np.float32).__iadd__(x)", "cannot be changed in place"),
        ("xp.exp(i)", "exp"),
        ("x + 'one'", "expected an array or a number"),
        ("x + odd", "do not broadcast"),
        ("x.sum((0, -2))", "repeat"),
        ("xp.pad(x, -1)", "must not be negative"),
    ],
)
def test_what_numpy_would_answer_differently_is_refused(expression, message):
    with pytest.raises(explorer.InputError, match=message):
        computed(expression, VALUES["x"])
