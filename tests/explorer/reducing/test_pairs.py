"""Reduces two versions of a program with no command to run."""

import pytest

import explorer

T = "tensor<16x24xf32>"


def chain(*names, type=T):
    """A function that applies some unary ops in turn, and adds its argument after each."""
    lines, last = [], "%x"
    for k, name in enumerate(names):
        lines += [f"%a{k} = {name} {last} : {type}", f"%b{k} = arith.addf %a{k}, %x : {type}"]
        last = f"%b{k}"
    return "\n".join(
        [f"func.func @main(%x: {type}, %unused: {type}) -> {type} {{", *lines, f"return {last} : {type}", "}"]
    )


def op_names(module):
    return [op.name for op in module.functions()["main"].body][:-1]


def reduced(before, after, **options):
    return explorer.reduce(explorer.parse(before), explorer.parse(after), **options)


def test_a_log_is_cut_down_to_the_wrong_op_and_is_still_blamed(tmp_path):
    right, wrong = (chain("math.sin", "math.tanh", name, "math.cos") for name in ("math.exp", "math.expm1"))
    dumps = (("Input", right), ("CSE (cse)", right), ("Fold (fold-exp)", wrong))
    log, small = tmp_path / "run.log", tmp_path / "small.log"
    log.write_text("".join(f"// -----// IR Dump After {name} //----- //\n{text}\n" for name, text in dumps))
    reduction = explorer.reduce(log)
    assert (op_names(reduction.before), op_names(reduction.after)) == (["math.exp"], ["math.expm1"])
    assert [str(value.type) for value in reduction.before.functions()["main"].body.arguments] == ["tensor<1x1xf32>"]
    reduction.save(small)
    assert explorer.passes(small).first_difference().name == "After Fold (fold-exp)"
    with pytest.raises(explorer.InputError, match="overwrite its own input"):
        reduction.save(log)


def test_a_right_rewrite_that_relies_on_a_range_is_not_made_the_failure():
    def program(absolute, last):
        return f"""func.func @main(%x: {T}) -> {T} {{
          %e = math.exp %x : {T}
          {f"%a = math.absf %e : {T}" if absolute else ""}
          %s = math.sin {"%a" if absolute else "%e"} : {T}
          %r = {last} %s : {T}
          return %r : {T}
        }}"""

    reduction = reduced(program(True, "math.tanh"), program(False, "math.atan"))
    assert (op_names(reduction.before), op_names(reduction.after)) == (["math.tanh"], ["math.atan"])


def test_the_first_of_several_faults_is_kept():
    reduction = reduced(chain("math.sin", "math.cos", "math.tanh"), chain("math.sin", "math.atan", "math.erf"))
    assert (op_names(reduction.before), op_names(reduction.after)) == (["math.cos"], ["math.atan"])


def test_sides_that_agree_are_refused():
    with pytest.raises(explorer.InputError, match="nothing to reduce"):
        reduced(chain("math.sin"), chain("math.sin"))


def test_stopping_keeps_the_best_so_far():
    sizes = []
    sides = chain("math.sin", "math.exp", "math.cos"), chain("math.sin", "math.expm1", "math.cos")
    reduction = reduced(*sides, progress=lambda tries, ops: sizes.append(ops), is_stopped=lambda: bool(sizes))
    assert reduction.was_stopped
    assert reduction.ops == sizes[-1] < reduction.original_ops
    assert reduction.check.verdict == "differs"
