"""Tests how entry points are followed through a log, and how its checks are shared out."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest
from typer.testing import CliRunner

import explorer
from explorer import InputError
from explorer.cli.main import app
from explorer.rewriting.logs import comparisons, pool, splitting

DOUBLE, ALSO_DOUBLE, SQUARE = "arith.addi %x, %x", "arith.muli %x, %two", "arith.muli %x, %x"
UNKNOWN = "mine.double %x"


def function(line, header="@main"):
    return f"func.func {header}(%x: i32) -> i32 {{\n  %two = arith.constant 2 : i32\n  %r = {line} : i32\n  return %r : i32\n}}"


def caller(name, callee):
    return f"func.func @{name}(%x: i32) -> i32 {{\n  %r = func.call @{callee}(%x) : (i32) -> i32\n  return %r : i32\n}}"


def scope(header, *members):
    return f"{header} {{\n  " + "\n".join(members).replace("\n", "\n  ") + "\n}"


def module(*members):
    return scope("module", *members)


@pytest.fixture
def checked(write_log):
    def check(*dumps, **options):
        timeline = explorer.passes(write_log(*dumps))
        timeline.first_difference(**options)
        assert not timeline.problems
        return timeline

    return check


def verdicts(timeline):
    return {each.number: each.verdict for each in timeline.passes[1:]}


@pytest.mark.parametrize(("line", "verdict"), [(ALSO_DOUBLE, "same"), (SQUARE, "differs")])
@pytest.mark.parametrize(
    "after",
    [
        lambda line: [function(line, "@renamed")],
        lambda line: [function(line, "private @main")],
        lambda line: [caller("main", "body"), function(line, "private @body")],
        lambda line: [caller("wrapper", "main"), function(line, "private @main")],
        lambda line: [function(DOUBLE), function(line, "@_mlir_ciface_main")],
        lambda line: [scope("gpu.module @kernels", function(line))],
        lambda line: [function(line, "@main_fused"), function(UNKNOWN, "@unrelated")],
    ],
)
def test_entry_point_is_followed(checked, after, line, verdict):
    timeline = checked(module(function(DOUBLE)), module(*after(line)))
    assert verdicts(timeline) == {1: verdict}, timeline.passes[1].check.reason


def test_renaming_needs_no_run(checked):
    before, after = ([function(UNKNOWN, f"@{a}"), function(SQUARE, f"@{b}")] for a, b in ("fg", "qp"))
    assert verdicts(checked(module(*before), module(*after))) == {1: "same"}


def test_function_that_was_made_private_may_be_specialized_to_its_callers(checked):
    main = "func.func @main() -> i32 {\n  %c = arith.constant 2 : i32\n  %r = call @f(%c) : (i32) -> i32\n  return %r : i32\n}"
    timeline = checked(module(main, function(DOUBLE, "@f")), module(main, function(SQUARE, "private @f")))
    assert verdicts(timeline) == {1: "unchecked"}


def variant(name, line):
    export = "mine.export public @" + name
    return scope("mine.variant public @cpu", export, scope("builtin.module", function(line, f"@{name}")))


def executable(name, line):
    return scope(f"mine.executable private @{name}", variant(name, line))


@pytest.mark.parametrize(("line", "verdict"), [(ALSO_DOUBLE, "same"), (SQUARE, "differs")])
@pytest.mark.parametrize(
    "dump",
    [
        lambda name, line: function(line, f"@{name}"),
        lambda name, line: module(function(line, f"@{name}")),
        variant,
        executable,
    ],
)
def test_dump_of_any_nested_op_is_placed(checked, dump, line, verdict):
    def whole(line):
        return module(executable("a", SQUARE), executable("b", line), function(UNKNOWN))

    timeline = checked(whole(DOUBLE), dump("a", SQUARE), dump("b", line), whole(line))
    assert verdicts(timeline) == {2: verdict}
    assert timeline.passes[1].changed == ["b"]


def test_kernel_may_change_in_step_with_its_launch(checked):
    def whole(launch, line):
        main = f"func.func @main(%x: i32) {{\n  mine.launch @a::@a({launch}) : i32\n  return\n}}"
        return module(executable("a", line), main)

    assert verdicts(checked(whole("%x", DOUBLE), whole("%x, %x", SQUARE))) == {1: "unchecked"}
    assert verdicts(checked(whole("%x", DOUBLE), whole("%x", SQUARE))) == {1: "differs"}


def test_attribute_is_the_same_with_or_without_its_alias(checked):
    whole = "#layout = #mine.layout<1>\n" + module(function("mine.bind layout(#layout) %x"))
    assert verdicts(checked(whole, function("mine.bind layout(<1>) %x"), whole)) == {}
    assert verdicts(checked(whole, whole.replace("<1>", "<2>"))) == {1: "unchecked"}


def test_locations_are_no_change(checked):
    def located(place):
        return function(DOUBLE).replace("%x : i32", f"%x : i32 loc({place})")

    whole = '#loc1 = loc("a.py":1:2)\n' + module(located("#loc1"))
    assert verdicts(checked(whole, located('callsite("f)"("a.py":1:2) at "b.py":3:4)'), whole)) == {}


def test_numbers_of_values_in_the_generic_form_are_no_change(checked):
    generic = """"func.func"() <{function_type = (i32, i32) -> i32, sym_name = "f"}> ({
^bb0(%arg4: i32, %arg5: i32):
  "func.return"(%arg4) : (i32) -> ()
}) : () -> ()"""
    alone = generic.replace("%arg4", "%arg0").replace("%arg5", "%arg1")
    assert verdicts(checked(module(generic), alone, alone.replace("(%arg0)", "(%arg1)"))) == {2: "differs"}


def namesakes(first, second):
    return module(scope("module @a", function(first)), scope("module @b", function(second)))


def test_dump_before_a_pass_says_which_namesake_it_ran_on(tmp_path):
    dumps = [("Before", namesakes(SQUARE, DOUBLE)), ("Before", function(DOUBLE)), ("After", function(SQUARE))]
    (tmp_path / "p.log").write_text("".join(f"// -----// IR Dump {when} P //----- //\n{ir}\n" for when, ir in dumps))
    culprit = explorer.passes(tmp_path / "p.log").first_difference()
    assert (culprit.number, culprit.changed) == (2, ["b::main"])


@pytest.mark.parametrize("line", [DOUBLE, ALSO_DOUBLE])
def test_fault_in_a_dump_that_cannot_be_placed_names_that_dump(checked, line):
    timeline = checked(namesakes(DOUBLE, SQUARE), function(line), namesakes(DOUBLE, line))
    assert [each.number for each in timeline.passes[-1].suspects] == [1, 2]
    assert timeline.every_pass[1].changed in ([], ["main"])


def test_fault_behind_unchecked_passes_names_them(checked):
    timeline = checked(*(module(function(line)) for line in (DOUBLE, UNKNOWN, "mine.twice %x", SQUARE)))
    culprit = timeline.passes[-1]
    assert [each.number for each in culprit.suspects] == [1, 2, 3]
    assert "this pass or in one of passes 1, 2" in culprit.check.reason
    assert "arith.addi" in timeline.sides(culprit)[0].to_text()


def test_gap_is_bridged_though_a_pass_inside_it_was_checked(checked):
    opaque = module(function(UNKNOWN))
    timeline = checked(
        module(function(DOUBLE)), opaque, opaque.replace("constant 2", "constant 3"), module(function(SQUARE))
    )
    assert verdicts(timeline) == {1: "unchecked", 2: "same", 3: "differs"}
    assert [each.number for each in timeline.passes[-1].suspects] == [1, 3]


def test_excused_difference_is_not_held_against_a_later_pass(checked):
    def whole(launch, line):
        return module(executable("a", line), f"func.func @main() {{\n  mine.launch @a::@a {launch}\n  return\n}}")

    timeline = checked(whole("x", DOUBLE), whole("y", UNKNOWN), whole("y", SQUARE))
    assert verdicts(timeline) == {1: "unchecked", 2: "unchecked"}


def test_outlined_function_is_not_taken_for_an_unseen_one(checked):
    outlined = [caller("main", "outlined"), function(DOUBLE, "private @outlined")]
    assert verdicts(checked(function(DOUBLE), module(*outlined))) == {1: "same"}
    assert verdicts(checked(outlined[0], module(*outlined))) == {1: "unchecked"}


@pytest.mark.parametrize("line", [ALSO_DOUBLE, SQUARE])
def test_module_of_another_compilation_gets_no_pass_blamed(checked, line):
    other = module(function(SQUARE, "@jit").replace("%x", "%y"))
    timeline = checked(module(function(DOUBLE)), other, module(function(line)))
    assert verdicts(timeline) == {1: "unchecked", 2: "unchecked"}


def test_erased_initializer_is_not_passed(checked):
    initializer = scope("mine.initializer", "mine.store @g", "mine.return")
    timeline = checked(module(initializer, function(DOUBLE)), initializer, module(function(DOUBLE)))
    assert verdicts(timeline) == {2: "unchecked"}


def counted_calls(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **named: calls.append(given) or original(*given, **named))
    return calls


def test_like_changes_are_checked_once(checked, monkeypatch):
    calls = counted_calls(monkeypatch, comparisons, "check_entry")
    dumps = [function(ALSO_DOUBLE, f"@f{k}") for k in range(5)]
    timeline = checked(module(*(function(DOUBLE, f"@f{k}") for k in range(5))), *dumps, jobs=1)
    assert (set(verdicts(timeline).values()), len(calls)) == ({"same"}, 1)
    assert "in @f4" in timeline.passes[-1].check.reason


def test_callers_of_a_helper_that_is_proved_are_not_read(checked, monkeypatch):
    calls = counted_calls(monkeypatch, comparisons, "check_entry")
    helpers = [function(line, "private @f") for line in ("arith.muli %two, %x", ALSO_DOUBLE, DOUBLE)]
    timeline = checked(module(caller("main", "f"), helpers[0]), *helpers[1:], jobs=1)
    assert verdicts(timeline) == {1: "same", 2: "same"}
    assert [call[2] for call in calls] == ["f", "f", "main"]


def test_only_what_changed_in_a_module_is_parsed(checked, monkeypatch):
    calls = counted_calls(monkeypatch, splitting, "read_module")
    dumps = [module(*(function(SQUARE if k == wrong else DOUBLE, f"@f{k}") for k in range(50))) for wrong in (-1, 7)]
    assert checked(*dumps).passes[1].changed == ["f7"]
    assert calls[1][0].text.count("func.func") == 1


def test_given_inputs_reach_an_entry_point_whose_names_change(checked):
    dumps = [function(DOUBLE), function(ALSO_DOUBLE, "@g").replace("%x", "%y"), function(SQUARE, "@g")]
    dumps = list(map(module, dumps))
    assert verdicts(checked(*dumps, inputs={"x": 2})) == {1: "same", 2: "same"}
    assert checked(*dumps, inputs={"x": 3}).passes[2].check.example.inputs == {"%y": 3}
    with pytest.raises(InputError, match="no value or node is named 'z'"):
        checked(*dumps, inputs={"z": 3})
    with pytest.raises(InputError, match="%r is no input of @main"):
        checked(*dumps, inputs={"r": 3})


def test_divergence_is_in_the_sides(checked):
    timeline = checked(module(caller("main", "f"), function(DOUBLE, "private @f")), function(SQUARE, "private @f"))
    culprit = timeline.passes[1]
    op = timeline.divergence(culprit).op_after
    assert op.name == "arith.muli"
    assert op in list(timeline.sides(culprit)[1].walk())


def test_cancelled_search_leaves_no_verdict(write_log, monkeypatch):
    calls = counted_calls(monkeypatch, comparisons, "check_entry")
    timeline, reports = explorer.passes(write_log(*map(function, (DOUBLE, ALSO_DOUBLE, SQUARE)))), []
    assert timeline.first_difference(lambda: len(calls) > 1, lambda *done: reports.append(done), jobs=1) is None
    assert [each.was_checked for each in timeline.passes] == [True, True, False]
    assert reports[-1] == (2, 3)


# The meaning is slow in the process that loads it first, so that workers do the rest.
MEANING = """
import os, time
from pathlib import Path
from explorer.meanings import meaning

first = os.environ.setdefault("FIRST_TO_LOAD", str(os.getpid()))
print("loaded")

@meaning("mine.double")
def double(x):
    with Path(__file__).with_name("pids").open("a") as file:
        print(os.getpid(), file=file)
    time.sleep({here} if first == str(os.getpid()) else {there})
    return x + x
"""


def log_with_two_faults(write_log):
    lines = [SQUARE if k in (30, 31) else '"mine.double"(%x) : (i32) ->' for k in range(40)]
    before = [function(DOUBLE, f"@f{k}").replace("constant 2", f"constant {k}") for k in range(40)]
    return write_log(module(*before), *(function(line, f"@f{k}").replace("-> :", "->") for k, line in enumerate(lines)))


@pytest.mark.slow
def test_workers_have_the_meanings_and_the_first_fault_is_reported(write_log, tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "_FIRST_START", 0)
    monkeypatch.setenv("FIRST_TO_LOAD", str(os.getpid()))
    (tmp_path / "mine.py").write_text(MEANING.format(here=0.3, there=0))
    timeline = explorer.passes(explorer.load(log_with_two_faults(write_log), [tmp_path / "mine.py"]))
    culprit = timeline.first_difference(jobs=2)
    assert list(verdicts(timeline).values())[:31] == ["same"] * 30 + ["differs"]
    assert timeline.divergence(culprit).op_after.name == "arith.muli"
    workers = set(map(int, (tmp_path / "pids").read_text().split())) - {os.getpid()}
    assert workers
    assert not any(map(psutil.pid_exists, workers))


@pytest.mark.slow
def test_workers_die_with_a_script_that_has_no_guard(write_log, tmp_path):
    (tmp_path / "mine.py").write_text(MEANING.format(here=0.3, there=60))
    dumps = f"explorer.load({str(log_with_two_faults(write_log))!r}, [{str(tmp_path / 'mine.py')!r}])"
    (tmp_path / "script.py").write_text(f"import explorer\nexplorer.passes({dumps}).first_difference(jobs=2)")
    (tmp_path / "pids").touch()
    with subprocess.Popen([sys.executable, tmp_path / "script.py"], stdout=subprocess.DEVNULL) as script:
        workers = set()
        while not workers and script.poll() is None:
            time.sleep(0.1)
            workers = set(map(int, (tmp_path / "pids").read_text().split())) - {script.pid}
        worker = psutil.Process(workers.pop())
        script.kill()
    deadline = time.monotonic() + 20
    with suppress(psutil.NoSuchProcess):
        while worker.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.1)


def test_report_shows_the_op_and_the_inputs_near_it(write_log, tmp_path):
    def irx(*words):
        return CliRunner().invoke(app, list(map(str, words)))

    def summed(op):
        arguments = ", ".join(f"%a{k}: i32" for k in range(9))
        sums = "".join(f"  %s{k + 1} = arith.addi %s{k}, %a{k} : i32\n" for k in range(7))
        return f"func.func @main({arguments}) -> i32 {{\n  %s0 = {op} %a7, %a8 : i32\n{sums}  return %s7 : i32\n}}"

    log, saved = write_log(summed("arith.addi"), summed("arith.subi")), tmp_path / "inputs.npz"
    text = irx("rewrite", log, "--check").stdout
    assert ("arith.subi" in text, "%a8 " in text, "%a6 " in text, "5 more inputs" in text) == (True, True, False, True)
    assert irx("rewrite", log, "--save-inputs", saved).exit_code == 1
    assert len(np.load(saved)) == 9
    record = json.loads(irx("rewrite", log, "--input", saved, "--device", "reference", "--json").stdout)["passes"][1]
    assert (record["suspects"], "arith.subi" in record["divergence"]) == ([1], True)
    assert irx("rewrite", log, "--input", "a8=0").exit_code == 0
