"""Tests which pass a log's change is put down to, and what is said of a pass that failed."""

import json

import pytest
from typer.testing import CliRunner

import explorer
from explorer.cli.main import app

INLINER, CANONICALIZER, CSE = "Inliner (inline)", "Canonicalizer (canonicalize)", "CSE (cse)"
NO_DUMP = "a pass that left no dump"


def function(line, header="@main"):
    return f"func.func {header}(%a: i32, %b: i32) -> i32 {{\n  %r = {line}\n  return %r : i32\n}}"


def scope(header, *members):
    return f"{header} {{\n  " + "\n".join(members).replace("\n", "\n  ") + "\n}"


RIGHT, WRONG = function("arith.subi %a, %b : i32"), function("arith.subi %b, %a : i32")
CALLER, CALLEE = function("func.call @g(%a, %b) : (i32, i32) -> i32"), RIGHT.replace("@main", "private @g")
GIVEN, INLINED = scope("module", CALLEE, CALLER), scope("module", WRONG)
INLINING = [
    (f"Before {INLINER}", GIVEN),
    (f"Before {CANONICALIZER}", CALLER),
    (f"After {CANONICALIZER}", CALLER),
    (f"Before {CANONICALIZER}", WRONG),
    (f"After {CANONICALIZER}", WRONG),
    (f"After {INLINER}", INLINED),
]


@pytest.fixture
def log_of(tmp_path):
    def write(dumps):
        path = tmp_path / "run.log"
        path.write_text("".join(f"// -----// IR Dump {name} //----- //\n{text}\n\n" for name, text in dumps))
        return str(path)

    return write


@pytest.fixture
def lit_test_of(log_of, tmp_path):
    def write(dumps):
        explorer.reduce(log_of(dumps)).save_lit_test(tmp_path / "test.mlir", "my-opt")
        return (tmp_path / "test.mlir").read_text()

    return write


def irx(*words):
    return CliRunner().invoke(app, list(words))


OTHER = RIGHT.replace("@main", "@other")
BLAME = {
    "an open pass": (INLINING, 3, INLINER, []),
    "a log that ends inside it": (INLINING[:4], 3, INLINER, [NO_DUMP]),
    "only dumps before": ([INLINING[k] for k in (0, 1, 3)], 2, INLINER, [CANONICALIZER, NO_DUMP]),
    "only dumps after a change": ([INLINING[k] for k in (0, 1, 3, 5)], 2, INLINER, []),
    "only dumps after": ([(f"After {CSE}", GIVEN), *INLINING[2::2], INLINING[5]], 2, CANONICALIZER, [INLINER]),
    "module scope": (
        [
            (f"After {CSE} ('builtin.module' operation)", GIVEN),
            (f"After {CANONICALIZER} ('func.func' operation: @main)", INLINED),
            (f"After {INLINER} ('builtin.module' operation)", INLINED),
        ],
        *(1, CANONICALIZER, [INLINER]),
    ),
    "the nested pass itself": ([*INLINING[:2], *INLINING[4:]], 2, CANONICALIZER, []),
    "a later pass that runs none": ([("After A", GIVEN), ("After B", WRONG), ("After C", INLINED)], 1, "B", []),
    "no open pass": ([("Before A", RIGHT), ("After A", RIGHT), ("Before B", WRONG), ("After B", WRONG)], 2, None, []),
    "a pass that a later one ended": (
        [("Before A", RIGHT), ("Before B", RIGHT), ("After B", RIGHT), ("Before C", WRONG)],
        *(3, None, []),
    ),
    "the pass before": ([("Before A", GIVEN), ("Before B", CALLER), ("Before C", WRONG)], 2, "B", [NO_DUMP]),
    "another thread's pass": (
        [("After A", scope("module", RIGHT, OTHER)), ("Before B", OTHER), ("Before C", WRONG), ("After B", OTHER)],
        *(2, None, []),
    ),
}


@pytest.mark.parametrize("case", BLAME)
def test_the_pass_that_made_the_change_is_blamed(log_of, case):
    dumps, *expected = BLAME[case]
    records = json.loads(irx("rewrite", log_of(dumps), "--check", "--json").stdout)["passes"]
    (culprit,) = (record for record in records if record["verdict"] == "differs")
    assert [culprit["part"], culprit["pass"], culprit["other_passes"]] == expected
    assert all(other in culprit["reason"] for other in culprit["other_passes"])


def test_the_report_and_the_reduction_name_the_open_pass(log_of, lit_test_of):
    assert f"\n3. {INLINER} [seen before {CANONICALIZER}] on @main" in irx("rewrite", log_of(INLINING)).stdout
    assert explorer.reduce(log_of(INLINING)).to_text().startswith(f"// -----// IR Dump Before {INLINER} ")
    test = lit_test_of(INLINING)
    assert test.startswith("// RUN: my-opt %s --inline > %t\n")
    assert "\n  %r = func.call @g" in test  # With no call, the inliner would have nothing to get wrong.


def test_no_pass_is_named_for_a_change_between_two(log_of, lit_test_of):
    dumps = [(f"After {CSE}", RIGHT), (f"Before {CANONICALIZER}", WRONG)]
    assert "1. A pass that left no dump [seen before " in irx("rewrite", log_of(dumps)).stdout
    assert NO_DUMP in irx("reduce", log_of(dumps)).stderr
    assert lit_test_of(dumps).startswith("// RUN: my-opt %s > %t\n")


@pytest.mark.parametrize("header", ["After P Failed (p)", "After P Failed: p{a=1}", "After P Failed"])
@pytest.mark.parametrize("texts", [(RIGHT, RIGHT), (RIGHT, WRONG), (RIGHT,)], ids=["unchanged", "half done", "alone"])
def test_a_pass_that_failed_is_unchecked(log_of, header, texts):
    log = log_of([*(("Before P (p)", text) for text in texts[:-1]), (header, texts[-1])])
    checked, reduced = irx("rewrite", log, "--check"), irx("reduce", log)
    assert (checked.exit_code, reduced.exit_code) == (3, 3)
    assert "unchecked (the pass failed" in checked.stdout
    assert f"failed in dump {len(texts) - 1}" in reduced.stdout


def test_a_failure_is_told_though_its_dump_cannot_be_read(log_of):
    log = log_of([("Before P (p)", RIGHT), ("After P Failed (p)", RIGHT.replace("%a, %b", "%a, %lost"))])
    assert "P (p) failed" in irx("rewrite", log, "--check").stderr
    assert "P (p) failed" in irx("reduce", log).stdout


def in_kernels(text):
    return scope("gpu.module @kernels", text)


@pytest.mark.parametrize(
    ("name", "wrap", "flag"),
    [
        ("P (p)", lambda text: scope("module", text), "--p"),
        ("P (p)", str, "--pass-pipeline='builtin.module(func.func(p))'"),
        ("P: p{a=1 b=2}", str, "--pass-pipeline='builtin.module(func.func(p{a=1 b=2}))'"),
        ("P (p)", in_kernels, "--pass-pipeline='builtin.module(gpu.module(p))'"),
        (
            "P (p) ('func.func' operation: @main)",
            lambda text: scope("module", in_kernels(text)),
            "--pass-pipeline='builtin.module(gpu.module(func.func(p)))'",
        ),
    ],
)
def test_a_lit_test_nests_the_pass_as_the_log_did(lit_test_of, log_of, name, wrap, flag):
    dumps = [(f"Before {name}", wrap(RIGHT)), (f"After {name}", wrap(WRONG))]
    test = lit_test_of(dumps)
    assert test.startswith(f"// RUN: my-opt %s {flag} > %t\n")
    assert ("\ngpu.module @kernels {" in test) == ("gpu.module" in flag)
    assert ("add the options" in test) == ("{a=1" not in name)
    assert "may need" not in test


def test_a_small_log_keeps_a_pass_on_the_module(log_of, tmp_path):
    small, test = tmp_path / "small.log", tmp_path / "test.mlir"
    explorer.reduce(log_of([("After A", scope("module", RIGHT)), ("After P (p)", INLINED)])).save(small)
    explorer.reduce(small).save_lit_test(test, "my-opt")
    assert test.read_text().startswith("// RUN: my-opt %s --p > %t\n")


@pytest.mark.parametrize(
    ("edit", "cut"),
    [(("  return", "  %dead = arith.addi %a, %a : i32\n  return"), "an op"), (("i32", "tensor<8xi32>"), "a size")],
)
def test_a_lit_test_says_what_was_cut(lit_test_of, edit, cut):
    assert f"may need {cut}" in lit_test_of([("Before p", RIGHT.replace(*edit)), ("After p", WRONG.replace(*edit))])
