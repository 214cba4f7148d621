"""Work is counted in Python's calls, which a busy machine does not change."""

import sys

import pytest

import explorer

T = "tensor<4xf32>"
NEGATE = '{} = "tf.Neg"({}) : (' + f"{T}) -> {T}"


def calls_made_by(job):
    count = 0

    def tally(frame, event, argument):
        nonlocal count
        count += event in ("call", "c_call")

    sys.setprofile(tally)
    try:
        job()
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.slow
def test_log_with_a_dump_for_each_function(write_log):
    def function(k, line):
        return f"func.func @f{k}(%x: {T}) -> {T} {{\n{line}\nreturn %r : {T}\n}}"

    def work(count):
        plain, copying = (
            NEGATE.format("%r", "%x"),
            f'%y = "tf.Identity"(%x) : ({T}) -> {T}\n{NEGATE.format("%r", "%y")}',
        )
        whole = "\n".join(function(k, plain) for k in range(count))
        path = write_log(f"module {{\n{whole}\n}}", *(function(k, copying) for k in range(count)))

        def check():
            timeline = explorer.passes(path)
            assert timeline.first_difference() is None
            assert [each.verdict for each in timeline.passes[1:]] == ["same"] * count
            list(map(timeline.sides, timeline.passes))

        return calls_made_by(check)

    work(2)  # The first check imports the checker.
    assert work(300) < 11 * work(30)


@pytest.mark.parametrize("pack", [None, "canonicalize"])
def test_many_like_steps(rules, pack):
    loaded = (
        explorer.load_rules(pack) if pack else rules("def N : Pat<(TF_NegOp $x), (TF_SubOp (TF_ZerosLikeOp $x), $x)>;")
    )

    def work(count):
        names = [f"%a{k}" for k in range(count)]
        lines = "\n".join(NEGATE.format(name, "%x") for name in names)
        total = f'%r = "tf.AddN"({", ".join(names)}) : ({", ".join([T] * count)}) -> {T}'
        module = explorer.parse(f"func.func @main(%x: {T}) -> {T} {{\n{lines}\n{total}\nreturn %r : {T}\n}}")
        return calls_made_by(lambda: explorer.rewrite(module, loaded, check=True))

    work(2)
    few, many = work(40), work(400)
    assert many < 11 * few
    assert (many - few) / 360 < 2000, "a step that is like an earlier one must not be run again"
