import random

import numpy as np
import pytest

import explorer
from explorer.running.lowering import LoweredSubgraph
from explorer.running.targets import Entry
from ir.analysis.cfg import ControlFlowGraph
from kernels.primitives.graph import nested_graphs
from kernels.primitives.nodes import Case, Loop

CALLER = """
func.func @main(%x: i32) -> i32 {
  %0 = func.call @blocks(%x) : (i32) -> i32
  return %0 : i32
}
"""


def lowered(text):
    module = explorer.parse(text)
    return LoweredSubgraph(module, Entry(module, "main").subgraph(None, {}))


def control_primitives(graph):
    nodes = (node for each in (graph, *nested_graphs(graph)) for node in each.nodes)
    return [type(node.primitive) for node in nodes if isinstance(node.primitive, (Loop, Case))]


def random_successors(generator, count):
    """Each block goes on to the next, and may also go to one or two others."""
    extra = [generator.choices([0, 1, 2], [2, 5, 1])[0] for _ in range(count - 1)]
    return [[k + 1, *(generator.randrange(1, count) for _ in range(n))] for k, n in enumerate(extra)] + [[]]


def dominators(successors):
    found = [{0}] + [set(range(len(successors))) for _ in successors[1:]]
    for _ in successors:
        for k in range(1, len(successors)):
            found[k] = {k} | set.intersection(*(found[j] for j, targets in enumerate(successors) if k in targets))
    return found


def blocks_text(successors, used):
    """Block k mixes its argument with the result of block `used[k]`. Once its fuel is gone, it goes to the next."""
    lines = ["func.func private @blocks(%a0: i32) -> i32 {", "%f0 = arith.constant 40 : i32"]
    lines += [f"%c{n} = arith.constant {n} : i32" for n in (0, 1, 2, 3, 7, 1009)]
    for k, targets in enumerate(successors):
        lines += [f"^b{k}(%a{k}: i32, %f{k}: i32):"] if k else []
        lines += [
            f"%m{k} = arith.muli %a{k}, %c7 : i32",
            f"%s{k} = arith.addi %m{k}, {f'%v{used[k]}' if k else '%c1'} : i32",
            f"%v{k} = arith.remui %s{k}, %c1009 : i32",
            f"%g{k} = arith.subi %f{k}, %c1 : i32",
            f"%e{k} = arith.cmpi sgt, %g{k}, %c0 : i32",
            f"%r{k} = arith.remui %v{k}, %c{max(len(targets), 1)} : i32",
            f"%t{k} = arith.select %e{k}, %r{k}, %c0 : i32",
            f"%z{k} = arith.cmpi eq, %t{k}, %c0 : i32",
        ]
        edges = [f"^b{target}(%{'va'[n % 2]}{k}, %g{k} : i32, i32)" for n, target in enumerate(targets)]
        match edges:
            case []:
                lines.append(f"return %v{k} : i32")
            case [only]:
                lines.append(f"cf.br {only}")
            case [first, second]:
                lines.append(f"cf.cond_br %z{k}, {first}, {second}")
            case [first, second, third]:
                lines.append(f"cf.switch %t{k} : i32, [default: {first}, 1: {second}, 2: {third}]")
    return "\n".join([*lines, "}"])


def followed(successors, used, x):
    block, fuel, results = 0, 40, {}
    while True:
        results[block] = result = (x * 7 + (results[used[block]] if block else 1)) % 1009
        if not successors[block]:
            return result
        fuel -= 1
        taken = result % len(successors[block]) if fuel > 0 else 0
        block, x = successors[block][taken], (result, x)[taken % 2]


def test_random_blocks_give_what_following_them_gives():
    generator, reducible = random.Random(0), 0
    for _ in range(60):
        successors = random_successors(generator, generator.randint(2, 7))
        used = [generator.choice(sorted(above - {k}) or [0]) for k, above in enumerate(dominators(successors))]
        text = blocks_text(successors, used) + CALLER
        module = explorer.parse(text)
        if ControlFlowGraph(module.functions()["blocks"].regions[0]).is_reducible:
            reducible += 1
            assert lowered(text).graph, text
        for x in (generator.randrange(1000), generator.randrange(1000)):
            assert explorer.run(module, [x], device="reference").outputs == [followed(successors, used, x)], text
    assert 30 < reducible < 60


NEST = """
func.func private @blocks(%n: i32) -> i32 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  cf.br ^outer(%c0, %c0 : i32, i32)
^outer(%i: i32, %total: i32):
  %more = arith.cmpi slt, %i, %n : i32
  cf.cond_br %more, ^inner(%c0, %total : i32, i32), ^done
^inner(%j: i32, %sum: i32):
  %again = arith.cmpi slt, %j, %i : i32
  cf.cond_br %again, ^body, ^latch
^body:
  %added = arith.addi %sum, %j : i32
  %next_j = arith.addi %j, %c1 : i32
  cf.br ^inner(%next_j, %added : i32, i32)
^latch:
  %next_i = arith.addi %i, %c1 : i32
  cf.br ^outer(%next_i, %sum : i32, i32)
^done:
  return %total : i32
}
"""


def test_nest_of_blocks_becomes_nested_loops_with_no_branch(each_device):
    assert control_primitives(lowered(NEST + CALLER).graph) == [Loop, Loop]
    (total,) = explorer.run(explorer.parse(NEST + CALLER), [30], device=each_device, fuse=True).outputs
    assert total == np.triu(np.arange(30)[:, None] * np.ones(30, int), 1).sum()


def test_many_loops_in_a_row_do_not_nest():
    count = 600
    loops = "".join(
        f"""
        ^h{k}(%i{k}: i32):
          %t{k} = arith.cmpi slt, %i{k}, %n : i32
          cf.cond_br %t{k}, ^b{k}, ^h{k + 1}(%i{k} : i32)
        ^b{k}:
          %j{k} = arith.addi %i{k}, %c1 : i32
          cf.br ^h{k}(%j{k} : i32)"""
        for k in range(count)
    )
    start = "func.func private @blocks(%n: i32) -> i32 {\n%c1 = arith.constant 1 : i32\ncf.br ^h0(%c1 : i32)"
    text = f"{start}{loops}\n^h{count}(%last: i32):\nreturn %last : i32\n}}{CALLER}"
    assert control_primitives(lowered(text).graph) == [Loop] * count


@pytest.mark.parametrize(
    ("terminator", "message"),
    [
        ("cf.br ^spin", "nothing leaves its loop"),
        ('"cf.br"(%x)[^end] : (i32) -> ()\n^end:\nreturn %x : i32', "takes 0 arguments, but is given 1"),
    ],
)
def test_blocks_that_cannot_run_say_why(terminator, message):
    text = f"func.func private @blocks(%x: i32) -> i32 {{\ncf.br ^spin\n^spin:\n{terminator}\n}}{CALLER}"
    with pytest.raises(explorer.InputError, match=message):
        explorer.run(explorer.parse(text), [1], device="reference")


SIGNS = """
func.func @main(%x: i32, %count: memref<i32>) -> (i32, i32) {
  %c0 = arith.constant 0 : i32
  %is_negative = arith.cmpi slt, %x, %c0 : i32
  cf.cond_br %is_negative, ^negative, ^other
^negative:
  return %x, %x : i32, i32
^other:
  %stored = memref.load %count[] : memref<i32>
  return %c0, %stored : i32, i32
}
"""


@pytest.mark.parametrize(("x", "expected"), [(-4, [-4, -4]), (4, [0, 9])])
def test_entry_of_several_blocks_runs_whole_and_so_does_its_reproducer(tmp_path, x, expected):
    module = explorer.parse(SIGNS)
    program = explorer.prepare(module, [x, 9], device="reference")
    assert program.run().outputs == expected
    branch = next(op for op in module.walk() if op.successors)
    assert explorer.run(module, {"%x": x, "%count": 9}, ops=[branch], device="reference").outputs == expected
    program.save_reproducer(tmp_path / "saved.mlir")
    inputs = dict(np.load(tmp_path / "saved.inputs.npz"))
    assert explorer.run(explorer.load(tmp_path / "saved.mlir")[0], inputs, device="reference").outputs == expected


def test_entry_of_several_blocks_with_no_results_gives_what_it_writes():
    text = """
    func.func @main(%x: memref<i32>, %y: memref<i32>) {
      %0 = memref.load %x[] : memref<i32>
      cf.br ^store
    ^store:
      memref.store %0, %y[] : memref<i32>
      return
    }"""
    result = explorer.run(explorer.parse(text), [5, 0], device="reference")
    assert (result.names, result.outputs) == (["%y"], [5])
