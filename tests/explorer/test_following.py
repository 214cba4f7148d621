import shutil
import subprocess

import pytest

import explorer
import samples
from explorer.rewriting import following
from ir.text.source import InputError

T = "tensor<4xf32>"


def main(*lines, name="main"):
    return f"func.func @{name}(%x: f32, %y: f32) -> f32 {{\n" + "\n".join(lines) + "\nreturn %r : f32\n}\n"


@pytest.fixture
def log(tmp_path):
    def read(*dumps):
        (tmp_path / "a.log").write_text("".join(f"// -----// IR Dump After P //----- //\n{dump}\n" for dump in dumps))
        return explorer.passes(tmp_path / "a.log")

    return read


def trail_of(timeline, key, number=0):
    start = timeline.every_pass[number]
    return timeline.follow(explorer.select(timeline.sides(start)[1], key), start)


def labels(trail, each):
    return {op.results[0].name for op in trail.ops(each) if op.results}


def test_an_op_leads_to_its_loop_nest_and_back():
    timeline = explorer.passes(samples.FOLDER / "wrong_fusion.log")
    first, last = timeline.passes[0], timeline.passes[-1]
    ops = trail_of(timeline, "math.tanh").ops(last)
    assert ops[0].name == "math.tanh"
    assert {op for op in ops if op.regions} == set(list(ops[0].ancestors())[:2])
    assert [op.name for op in timeline.follow(ops[0], last).ops(first)] == ["math.tanh"]
    assert [op.parent.name for op in trail_of(timeline, "arith.mulf", last.number).ops(first)] == ["linalg.matmul"]


def test_ops_of_another_dialect_are_told_apart_by_their_data(log):
    def function(*lines):
        return f"func.func @main(%x: {T}, %y: {T}) -> {T} {{\n" + f" : {T}\n".join([*lines, "return %r", "}"])

    timeline = log(
        function("%a = stablehlo.exponential %x", "%b = stablehlo.exponential %y", "%r = stablehlo.subtract %a, %b"),
        function("%of_y = math.exp %y", "%of_x = math.exp %x", "%r = arith.subf %of_x, %of_y"),
    )
    assert labels(trail_of(timeline, "%a"), timeline.passes[1]) == {"%of_x"}


def test_common_subexpressions_become_one(log):
    timeline = log(
        main("%a = math.exp %x : f32", "%b = math.exp %x : f32", "%r = arith.mulf %a, %b : f32"),
        main("%c = math.exp %x : f32", "%r = arith.mulf %c, %c : f32"),
    )
    assert labels(trail_of(timeline, "%b"), timeline.passes[1]) == {"%c"}
    assert labels(trail_of(timeline, "%c", 1), timeline.passes[0]) == {"%a", "%b"}


def test_inlining_makes_several(log):
    callee = main("%r = math.exp %x : f32", name="f").replace("@f", "private @f")
    calls = ["%a = call @f(%x, %y) : (f32, f32) -> f32", "%r = call @f(%a, %y) : (f32, f32) -> f32"]
    timeline = log(
        *(
            f"module {{\n{text}}}"
            for text in (main(*calls) + callee, main("%p = math.exp %x : f32", "%r = math.exp %p : f32"))
        )
    )
    assert labels(trail_of(timeline, "math.exp"), timeline.passes[1]) == {"%p", "%r"}
    assert labels(trail_of(timeline, "%a"), timeline.passes[1]) == {"%p"}


def test_an_op_is_followed_into_the_function_that_it_is_outlined_to(log):
    outlined = main("%r = math.exp %y : f32", name="kernel")
    launch = main('%r = "my.launch"(%y, %x) {entry = @kernel} : (f32, f32) -> f32')
    timeline = log(*(f"module {{\n{text}}}" for text in (main("%r = math.exp %x : f32"), launch + outlined)))
    (op,) = trail_of(timeline, "math.exp").ops(timeline.passes[1])
    assert (op.name, op.parent.get("sym_name")) == ("math.exp", "kernel")


def test_an_op_is_not_called_erased_with_a_callee_that_was_inlined_earlier(log):
    caller, callee = main("%r = math.exp %x : f32"), main("%r = math.exp %x : f32", name="f")
    timeline = log(f"module {{\n{callee}{caller}}}", f"module {{\n{caller}}}")
    assert "not known" in str(trail_of(timeline, "math.exp").fate(timeline.passes[1]))


def test_a_guess_is_not_made(log):
    def calls(*names):
        return main(*(f'%{name} = "my.{name}"(%x) : (f32) -> f32' for name in names))

    timeline = log(calls("a", "r"), calls("b", "c", "r"), calls("r"))
    trail = trail_of(timeline, "%a")
    assert not trail.ops(timeline.passes[1]) and "not known" in str(trail.fate(timeline.passes[2]))
    assert "erased" in str(trail_of(timeline, "%b", 1).fate(timeline.passes[2]))


@pytest.mark.parametrize(
    "location",
    ["#here", 'fused<"cse">[#here, "z.py":1:1]', 'callsite(#here at "z.py":1:1)', '"renamed"(#here)'],
)
def test_locations_decide_where_structure_cannot(log, location):
    line = '%{} = "my.{}"(%x) : (f32) -> f32 loc({})'.format
    timeline = log(
        main(line("a", "a", "#loc1"), line("r", "r", "#loc2")) + '#loc1 = loc("m.py":1:2)\n#loc2 = loc("m.py":2:2)',
        main(line("p", "p", "#loc1"), line("q", "q", "#loc2"), line("r", "s", "#loc1"))
        + f'#here = loc("m.py":1:2)\n#loc1 = loc("m.py":2:2)\n#loc2 = loc({location})',
    )
    assert labels(trail_of(timeline, "%a"), timeline.passes[1]) == {"%q"}
    assert labels(trail_of(timeline, "%r"), timeline.passes[1]) == {"%p", "%r"}


def test_only_the_passes_on_its_function_are_read(log, monkeypatch):
    def dump(name, number):
        return main(f"%c = arith.constant {number}.0 : f32", "%r = arith.addf %x, %c : f32", name=name)

    timeline = log(*(dump("main" if number % 50 == 0 else "other", number) for number in range(200)))
    lineage, made = following.Lineage, []
    monkeypatch.setattr(following, "Lineage", lambda *sides: made.append(1) or lineage(*sides))
    trail = trail_of(timeline, "%c")
    assert (trail.next_touch(timeline.passes[0], 1).number, len(made)) == (50, 1)
    assert [each.number for each in trail_of(timeline, "%c").touches()] == [50, 100, 150]
    assert len(made) == 3


def test_an_op_of_a_loaded_dump_is_followed_and_a_stranger_refused():
    path = samples.FOLDER / "wrong_fusion.log"
    timeline, (op,) = explorer.passes(path), explorer.select(explorer.load(path)[0], "math.exp")
    assert timeline.follow(op, timeline.passes[0]).ops(timeline.passes[-1])[0].name == "math.exp"
    with pytest.raises(InputError, match="expected ops of dump 1"):
        timeline.follow(op, timeline.passes[1])


@pytest.mark.skipif(not shutil.which("mlir-opt-22"), reason="mlir-opt is not installed")
def test_a_loop_leads_to_its_branches(log):
    before = explorer.load(samples.FOLDER / "wrong_fusion.log")[-1].to_text().partition("\n")[2]
    run = subprocess.run(["mlir-opt-22", "--convert-scf-to-cf"], input=before, capture_output=True, text=True)
    timeline = log(before, run.stdout)
    names = [op.name for op in trail_of(timeline, "scf.for").ops(timeline.passes[1])]
    assert sorted(names) == ["arith.addi", "arith.cmpi", "cf.br", "cf.br", "cf.cond_br"]


def test_an_erased_op_is_not_merged_with_its_like_on_another_argument(log):
    timeline = log(main("%dead = math.exp %y : f32", "%r = math.exp %x : f32"), main("%r = math.exp %x : f32"))
    assert not trail_of(timeline, "%dead").ops(timeline.passes[1])


def test_a_folded_chain_stands_for_its_last_op(log):
    def function(number, *lines):
        return main(f"%c = arith.constant {number} : f32", *lines, "%r = arith.subf %y, %last : f32")

    timeline = log(
        function(2.0, "%first = arith.addf %x, %c : f32", "%last = arith.addf %first, %c : f32"),
        function(4.0, "%last = arith.addf %x, %c : f32"),
        function(5.0, "%last = arith.addf %x, %c : f32"),
    )
    trail = trail_of(timeline, "%last")
    assert labels(trail, timeline.passes[2]) == {"%last"}
    assert [each.number for each in trail.touches()] == [1, 2]


def test_a_conditional_in_a_loop_leads_to_its_own_branch(log):
    start = "func.func @main(%m: memref<f32>, %x: f32, %n: index, %one: index) {"
    test = "%v = memref.load %m[] : memref<f32>\n%p = arith.cmpf ogt, %v, %x : f32"
    store = "memref.store %x, %m[] : memref<f32>"
    timeline = log(
        f"{start}\nscf.for %i = %one to %n step %one {{\n{test}\nscf.if %p {{\n{store}\n}}\n}}\nreturn\n}}",
        f"""{start}
          cf.br ^head(%one : index)
        ^head(%i: index):
          %goes = arith.cmpi slt, %i, %n : index
          cf.cond_br %goes, ^body, ^end
        ^body:
          {test}
          cf.cond_br %p, ^then, ^latch
        ^then:
          {store}
          cf.br ^latch
        ^latch:
          %next = arith.addi %i, %one : index
          cf.br ^head(%next : index)
        ^end:
          return
        }}""",
    )
    assert [op.successors for op in trail_of(timeline, "scf.if").ops(timeline.passes[1])] == [["^then", "^latch"]]


def test_a_store_leads_to_its_store_and_not_to_the_loop_around_it(log):
    def function(loop, dialect):
        return f"""func.func @main(%m: memref<8xf32>, %x: f32, %n: index, %one: index) {{
          {loop} {{
            %e = math.exp %x : f32
            {dialect}.store %e, %m[%i] : memref<8xf32>
          }}
          return
        }}"""

    timeline = log(
        function("affine.for %i = 1 to 8", "affine"), function("scf.for %i = %one to %n step %one", "memref")
    )
    assert [op.name for op in trail_of(timeline, "affine.store").ops(timeline.passes[1])] == ["memref.store"]


@pytest.mark.parametrize("start", [0, 1])
def test_an_op_with_an_unseen_body_leads_to_the_ops_of_that_body(log, start):
    def function(*lines):
        return "func.func @main(%x: memref<4xf32>, %y: memref<4xf32>) {\n" + "\n".join(lines) + "\nreturn\n}"

    operands, each = "ins(%x : memref<4xf32>) outs(%y : memref<4xf32>)", "affine_map<(i) -> (i)>"
    tanh = "%t = math.tanh %a : f32"
    timeline = log(
        function(f"linalg.tanh {operands}"),
        function(
            f'linalg.generic {{indexing_maps = [{each}, {each}], iterator_types = ["parallel"]}} {operands} {{',
            *("^bb0(%a: f32, %b: f32):", tanh, "linalg.yield %t : f32", "}"),
        ),
        function(
            *("affine.for %i = 0 to 4 {", "%a = affine.load %x[%i] : memref<4xf32>", tanh),
            *("affine.store %t, %y[%i] : memref<4xf32>", "}"),
        ),
    )
    trail = trail_of(timeline, ["linalg.tanh", "linalg.generic"][start], start)
    assert [op.name for op in trail.ops(timeline.passes[1])] == ["linalg.generic"]
    assert {"math.tanh", "affine.for", "affine.store"} <= {op.name for op in trail.ops(timeline.passes[2])}
