"""Runs the cases under `op_cases/cases`, whose results come from the real frameworks, and wants one for every op."""

from collections import Counter

import ml_dtypes
import numpy as np
import pytest

import explorer
import kernels.ops  # noqa: F401  (Importing it fills the registry.)
from kernels.definitions.registry import LOWERINGS
from tests.kernels.op_cases import case_files
from tests.kernels.op_cases.case_files import Case


def named_cases() -> dict[str, Case]:
    """Names each case after its first op. Later cases of that op are numbered from 2."""
    cases, counts = {}, Counter()
    for path in sorted(case_files.FOLDER.iterdir()):
        for case in case_files.read(path):
            op = case.ops[0]
            counts[op] += 1
            cases[op if counts[op] == 1 else f"{op}-{counts[op]}"] = case
    return cases


CASES = named_cases()


def assert_equal_but_for_rounding(got: np.ndarray, expected: np.ndarray) -> None:
    """A number near zero may be a difference of larger ones, so it also gets a few epsilons of those, up to 1."""
    epsilon = float(ml_dtypes.finfo(expected.dtype).eps)
    scale = min(1, np.abs(expected[np.isfinite(expected)]).max(initial=0))
    np.testing.assert_allclose(got, expected, rtol=64 * epsilon, atol=8 * epsilon * scale)


def check(case: Case, device) -> None:
    module = explorer.parse(case.text)
    assert not module.problems
    assert set(case.ops) <= {op.name for op in module.walk()}
    # A GraphDef does not say what it returns, so a case names those nodes out0, out1 and so on.
    outputs = [op.label for op in module.walk() if op.label.startswith("out")]
    result = explorer.run(module, case.inputs, outputs=outputs or None, device=device)
    assert case.results and not result.generated
    for got, expected in zip(result.outputs, case.results, strict=True):
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
        if expected.dtype.kind in "biu":
            np.testing.assert_array_equal(got, expected)
        elif case.tolerance is not None:
            np.testing.assert_allclose(got.astype(float), expected.astype(float), rtol=0, atol=case.tolerance)
        else:
            assert_equal_but_for_rounding(got, expected)


def test_every_op_that_runs_has_a_case():
    tested = {op for case in CASES.values() for op in case.ops}
    assert sorted(LOWERINGS.keys() - tested) == [], "tests/kernels/op_cases/README.md says how to add a case"


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_on_the_reference(case):
    check(case, "reference")


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_on_opencl(case, device):
    check(case, device)
