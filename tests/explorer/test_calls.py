import subprocess
import sys

import numpy as np
import pytest

import explorer

T = "tensor<2xf32>"


def function(name, *lines):
    body = "\n".join(lines)
    return f"func.func {'private' * (name != 'main')} @{name}(%x: {T}) -> {T} {{\n{body}\nreturn %r : {T}\n}}\n"


def call(result, callee, operand):
    return f"{result} = func.call @{callee}({operand}) : ({T}) -> {T}"


NEGATE = f"%r = stablehlo.negate %x : {T}"
NESTED = (
    function("inner", f"%r = stablehlo.add %x, %x : {T}")
    + function("main", f"%n = stablehlo.negate %x : {T}", call("%r", "outer", "%n"))
    + function("outer", f"%s = stablehlo.multiply %x, %x : {T}", call("%r", "inner", "%s"), call("%t", "inner", "%r"))
)


def test_feeders_of_a_callee_come_through_its_callers(tmp_path):
    module = explorer.parse(NESTED)
    program = explorer.prepare(module, {"%x": [1, 3]}, ops=explorer.select(module, "stablehlo.add"))
    assert program.run().outputs[0].tolist() == [2, 18]

    program.save_reproducer(tmp_path / "r.mlir")
    again = explorer.run(explorer.load(tmp_path / "r.mlir")[0], dict(np.load(tmp_path / "r.inputs.npz")))
    assert again.outputs[0].tolist() == [2, 18]


@pytest.mark.parametrize("name", ["%x", "%x of @inner"])
def test_without_feeders_a_callee_takes_its_own_inputs(name):
    module = explorer.parse(NESTED)
    result = explorer.run(module, {name: [1, 3]}, ops=explorer.select(module, "stablehlo.add"), with_feeders=False)
    assert result.outputs[0].tolist() == [2, 6]


def test_call_finds_the_function_of_its_own_module():
    first = function("helper", NEGATE)
    second = function("helper", f"%r = stablehlo.add %x, %x : {T}") + function("main", call("%r", "helper", "%x"))
    module = explorer.parse(f"module @a {{\n{first}}}\nmodule @b {{\n{second}}}")
    assert explorer.run(module, [[1, 3]], device="reference").outputs[0].tolist() == [2, 6]


def chain(depth, calls):
    names = ["main", *(f"f{k}" for k in range(depth))]
    lines = [
        (call("%q", name, "%x"), call("%r", name, "%q")) if calls == 2 else (call("%r", name, "%x"),)
        for name in names[1:]
    ]
    return "".join(function(name, *own) for name, own in zip(names, [*lines, (NEGATE,)], strict=True))


def test_calls_nest_a_thousand_deep():
    assert explorer.run(explorer.parse(chain(1000, 1)), [[1, 3]], device="reference").outputs[0].tolist() == [-1, -3]
    with pytest.raises(explorer.InputError, match="calls nest more than 1,000 deep"):
        explorer.run(explorer.parse(chain(1001, 1)), device="reference")


@pytest.mark.skipif(sys.platform != "linux", reason="it sets Linux's resource limits")
def test_tree_of_calls_is_refused_before_it_is_inlined(tmp_path):
    (tmp_path / "tree.mlir").write_text(chain(40, 2))
    limits = "ulimit -v 4000000 -t 30"
    command = f'{limits}; "$0" -c "from explorer.cli.main import main; main()" run "$1" --device reference'
    done = subprocess.run(
        ["bash", "-c", command, sys.executable, tmp_path / "tree.mlir"], capture_output=True, text=True
    )
    assert done.returncode == 2
    assert "more than 1,000,000 ops, which is the limit" in done.stderr


def test_runs_are_paired_as_the_diff_pairs_them():
    def products(big, small):
        return explorer.parse(f"""func.func @main(%a: tensor<8xf32>, %b: tensor<2xf32>) -> (tensor<8xf32>, tensor<2xf32>) {{
          {big} = stablehlo.multiply %a, %a : tensor<8xf32>
          {small} = stablehlo.multiply %b, %b : tensor<2xf32>
          return {big}, {small} : tensor<8xf32>, tensor<2xf32>
        }}""")

    before, after = (explorer.run(products(*names), device="reference") for names in (("%0", "%1"), ("%1", "%0")))
    pairs = after.beside(before)
    assert [pair.before.op.results[0].type == pair.after.op.results[0].type for pair in pairs] == [True, True]


def test_reproducer_holds_its_callees_and_runs(tmp_path):
    explorer.prepare(explorer.parse(NESTED), [[1, 3]]).save_reproducer(tmp_path / "r.mlir")
    module = explorer.load(tmp_path / "r.mlir")[0]
    assert list(module.functions()) == ["main", "outer", "inner"]
    assert explorer.run(module, dict(np.load(tmp_path / "r.inputs.npz"))).outputs[0].tolist() == [2, 18]


def test_deep_calls_leave_pythons_limit_as_it_was():
    limit = sys.getrecursionlimit()
    explorer.prepare(explorer.parse(chain(200, 1)), device="reference")
    assert sys.getrecursionlimit() == limit


def test_selection_across_two_nested_callees_takes_the_outermost_input():
    for _ in range(8):  # Each reading gives the ops other addresses, and so another order in a set.
        module = explorer.parse(NESTED)
        ops = explorer.select(module, "stablehlo.multiply", "stablehlo.add")
        result = explorer.run(module, {"%x": [3, 1]}, ops=ops, with_feeders=True, device="reference")
        assert not result.generated
        assert [output.tolist() for output in result.outputs] == [[9, 1], [18, 2]]
