import re
from pathlib import Path

import numpy as np
import pytest

import explorer
from explorer.checking.subjects.programs import check_entry

PAGE = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text("utf-8")
TEXT = """func.func @main(%x: f32) -> f32 {
  %y = acme.twice %x as %v : f32 {
    %0 = arith.mulf %v, %v : f32
    acme.yield %0 : f32
  }
  return %y : f32
}"""


@pytest.fixture
def acme(tmp_path):
    """Returns the manual's parser and normalizer, as files."""
    blocks = re.findall(r"```python\n# (\w+\.py)\n(.*?)```", PAGE, re.DOTALL)
    for name, code in blocks:
        (tmp_path / name).write_text(code)
    return [tmp_path / name for name, _ in blocks]


def test_the_manual_s_op_with_a_region_runs_and_is_checked(acme):
    module = explorer.parse(TEXT, dialects=acme)
    assert explorer.run(module, [3], device="reference").outputs[0] == np.float32(81)
    assert module.to_text().strip() == TEXT
    wrong = explorer.parse(TEXT.replace("mulf", "addf"), dialects=acme)
    found = check_entry(module, wrong, "main")
    assert found.verdict == "differs", found.reason


def test_a_parser_that_raises_leaves_its_op_opaque(acme):
    acme[0].write_text(acme[0].read_text().replace("parser.operand()", "1 / 0"))
    module = explorer.parse(TEXT, dialects=acme)
    assert [op.name for op in module.walk() if op.is_opaque] == ["acme.twice"]
    assert re.search(r"2:3: warning.*raised ZeroDivisionError", str(module.problems[0]))


def test_a_normalizer_that_raises_leaves_the_change_unchecked(acme):
    acme[1].write_text(acme[1].read_text().replace("program.copy()", "1 / 0"))
    module = explorer.parse(TEXT, dialects=acme)
    found = check_entry(module, module, "main")
    assert (found.verdict, "ZeroDivisionError" in found.reason) == ("unchecked", True)
    with pytest.raises(explorer.InputError, match="ZeroDivisionError"):
        explorer.run(module, [3], device="reference")
