import re
import shutil
import subprocess
import textwrap

import pytest

import explorer
from explorer import InputError
from ir.files.modules import Modules
from ir.text.source import Source

HEADER = "// -----// IR Dump After CSE (cse) //----- //\n"
BODY = """#map = [
  affine_map<(d0) -> (d0)>
]
module {
  func.func @f(%c: i1,
               %x: i32) -> i32 {
    %w = arith.constant {note = "} {"} dense_resource<Weights> : tensor<1xi32>
    %y = scf.if %c -> i32 {
      scf.yield %x : i32
    } else {
      "x.effect"() {map = #map} : () -> ()
      scf.yield %x : i32
    }
    call @g() : () -> ()
    cf.br ^next
  ^next:
    return %y : i32
  }
  func.func @g() {
    return
  }
}

{-#
  dialect_resources: {
    builtin: {
      Weights: "0x0400000007000000"
    }
  }
#-}
"""
NOISE = [
    "I0102 10:11:12.131415 77 pass.cc:9] entering {",
    "2027-01-02 10:11:12.13: W a warning about %0 }",
    "WARNING: func.func @f is slow {",
    "Running the pass on @f",
    "done in 3 s",
    "[pass] visiting %y",
    'a.mlir:3:4: remark: seen\n  %0 = "x.echoed"() ({\n       ^',
    'a.mlir:3:4: note: see current operation: "func.func"() ({\n  "x.quoted"() : () -> ()\n}) : () -> ()',
]
LAYOUTS = {
    "printed": lambda text: text,
    "flat": lambda text: re.sub(r"(?m)^ +", "", text),
    "quoted": lambda text: textwrap.indent(text, "    "),
}


def names(module):
    return [op.name for op in module.walk()]


def only_dump(text):
    (module,) = Modules.of(Source(text))
    return module


def assert_is_the_body(module):
    assert names(module) == names(explorer.parse(BODY))
    assert next(op for op in module.walk() if op.name == "arith.constant").get("value").tolist() == [7]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("noise", NOISE)
def test_dump_is_read_whole_with_a_log_line_anywhere(layout, noise):
    lines = LAYOUTS[layout](BODY).splitlines()
    for at in range(len(lines) + 1):
        assert_is_the_body(only_dump(HEADER + "\n".join([*lines[:at], noise, *lines[at:]])))


def test_output_of_the_tool_is_no_part_of_the_last_dump():
    assert_is_the_body(only_dump(f"{HEADER}{BODY}\n\n{BODY}"))
    function = "func.func @f() {\n  return\n}\n\n"
    for output in (function, f"module {{\n{function}}}"):
        assert names(only_dump(HEADER + function + output)) == ["builtin.module", "func.func", "func.return"]


def test_dump_of_several_functions_keeps_them_all():
    text = "func.func @f()\n    -> () {\nreturn\n}\n\nfunc.func private @g()\nfunc.func @h() { return }\n"
    assert [op.get("sym_name") for op in only_dump(HEADER + text).op.children()] == ["f", "g", "h"]


@pytest.mark.parametrize("line", ["%a = = 1", "???", "}"])
def test_doubtful_line_is_reported_and_not_dropped(line):
    with pytest.raises(InputError):
        only_dump(f"{HEADER}func.func @f() {{\n{line}\n  return\n}}\n")


TREE = [
    "func_func_zed/0_0_cse",
    "func_func_abe/0_0_cse",
    "1_symbol-dce",
    "func_func_zed/1_1_canonicalize",
    "func_func_zed/1_2_sccp",
    "builtin_module_inner/func_func_b/1_0_0_cse",
    "builtin_module_inner/1_1_sccp",
    "builtin_module_inner/func_func_b/1_1_1_cse",
    "func_func_abe/1_1_canonicalize",
    "9_cse",
    "func_func_abe/9_2_cse",
    "10_cse",
]
NESTED = """module {
  func.func @zed() { return }
  module @inner {
    func.func @b() { return }
    func.func @a() { return }
  }
  func.func @abe() { return }
}"""


def test_tree_of_dumps_is_in_the_order_of_its_passes(tmp_path):
    for name in sorted(TREE):
        file = tmp_path / "builtin_module_no-symbol-name" / f"{name}.mlir"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("" if "/" in name else NESTED)
    assert [part.name.partition("/")[2].removesuffix(".mlir") for part in Modules.at(tmp_path).parts] == TREE


def test_other_names_are_in_the_order_of_their_numbers(tmp_path):
    files = ["9_early.mlir", "10_late.mlir", "pass_2.mlir", "pass_11.mlir"]
    for name in files:
        (tmp_path / name).touch()
    assert [part.name for part in Modules.at(tmp_path).parts] == files


@pytest.mark.parametrize("flags", ["after-all", "before-all", "before-all after-all", "after-all module-scope"])
@pytest.mark.parametrize("first", ["", "symbol-dce,"])
def test_tree_from_mlir_opt_is_in_the_order_of_its_log(tmp_path, flags, first):
    if not (tool := shutil.which("mlir-opt-22") or shutil.which("mlir-opt")):
        pytest.skip("mlir-opt is not installed")
    nested = "func.func(canonicalize,sccp),builtin.module(func.func(cse),sccp,func.func(cse))"
    command = [tool, "--mlir-disable-threading", *(f"--mlir-print-ir-{flag}" for flag in flags.split())]
    command.append(f"--pass-pipeline=builtin.module({first}func.func(cse),symbol-dce,{nested},cse,func.func(cse))")
    log = subprocess.run(command, input=NESTED, text=True, capture_output=True, check=True).stderr
    tree = f"--mlir-print-ir-tree-dir={tmp_path}"
    subprocess.run([*command, tree], input=NESTED, text=True, capture_output=True, check=True)
    from_files, from_log = (
        [part.read().text.split() for part in dumps.parts] for dumps in (Modules.at(tmp_path), Modules.of(Source(log)))
    )
    assert from_files == from_log
