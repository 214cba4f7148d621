"""The constraints of the shape dialect stop a run when they do not hold."""

import numpy as np
import pytest

from ir.text.source import InputError
from tests.kernels.test_linalg import run

GUARDED = """func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {{
  %s = shape.shape_of %a : tensor<?xf32> -> tensor<1xindex>
  %t = shape.shape_of %b : tensor<?xf32> -> tensor<1xindex>
  %w = shape.{constraint} %s, %t : tensor<1xindex>, tensor<1xindex>
  %r = shape.assuming %w -> (tensor<?xf32>) {{ shape.assuming_yield %a : tensor<?xf32> }}
  return %r : tensor<?xf32>
}}"""


@pytest.mark.parametrize(
    ("constraint", "fitting", "misfitting", "failure"),
    [("cstr_eq", 3, 1, "shapes differ"), ("cstr_broadcastable", 1, 2, "do not broadcast")],
)
def test_constraint_guards_its_region(constraint, fitting, misfitting, failure):
    text, a = GUARDED.format(constraint=constraint), np.float32([1, 2, 3])
    assert run(text, a, np.zeros(fitting, "f4"))[0].tolist() == [1, 2, 3]
    with pytest.raises(InputError, match=failure):
        run(text, a, np.zeros(misfitting, "f4"))
