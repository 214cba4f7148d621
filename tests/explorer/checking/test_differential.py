"""Programs that are too large to unroll are checked by running both sides, with the same meaning for each verdict."""

import numpy as np
import pytest

import explorer
from explorer.checking import refinement
from explorer.checking.differential.testing import DifferentialTest, Settings
from explorer.checking.subjects.programs import CheckOptions, check_entry, subject_of
from explorer.checking.tracing.paths import TooSlow

COUNT = 2000
F32, I32 = f"memref<{COUNT}xf32>", f"memref<{COUNT}xi32>"


def mapped(body, element="f32", bounds=f"0 to {COUNT}", index="%i"):
    """Returns a loop that computes each `%y` from the elements `%x` and `%w`."""
    type = f"memref<{COUNT}x{element}>"
    return f"""func.func @main(%xs: {type}, %ws: {type}) -> {type} {{
      %ys = memref.alloc() : {type}
      affine.for %i = {bounds} {{
        %x = affine.load %xs[{index}] : {type}
        %w = affine.load %ws[%i] : {type}
        {body.replace(";", f" : {element}" + chr(10))}
        affine.store %y, %ys[%i] : {type}
      }}
      return %ys : {type}
    }}"""


def summed(index, start="0.0"):
    return f"""func.func @main(%xs: {F32}) -> f32 {{
      %start = arith.constant {start} : f32
      %sum = affine.for %i = 0 to {COUNT} iter_args(%s = %start) -> f32 {{
        %x = affine.load %xs[{index}] : {F32}
        %t = arith.addf %s, %x : f32
        affine.yield %t : f32
      }}
      return %sum : f32
    }}"""


def check(before, after, **options):
    found = check_entry(explorer.parse(before), explorer.parse(after), "main", CheckOptions(**options))
    assert not found.is_crash, found.reason
    return found


SUM = "%y = arith.addf %x, %w;"
THIRD = "%c = arith.constant 3.0; %y = arith.divf %x, %c;"
ROUNDED = "%n = arith.truncf %x : f32 to bf16\n%m = arith.extf %n : bf16 to f32\n%y = arith.addf %m, %w;"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (SUM, "%y = arith.addf %w, %x;"),
        (THIRD, "%c = arith.constant 0.33333334; %y = arith.mulf %x, %c;"),
        (
            "%c = arith.constant 3.0; %q = arith.divf %x, %c; %y = math.floor %q;",
            "%c = arith.constant 0.33333331; %q = arith.mulf %x, %c; %y = math.floor %q;",
        ),
        (
            "%c = arith.constant 0.5; %s = arith.addf %x, %w; %y = arith.addf %s, %c;",
            "%c = arith.constant 0.5; %s = arith.addf %w, %c; %y = arith.addf %x, %s;",
        ),
        # They part only where the logarithm of a negative number is NaN.
        ("%l = math.log %x; %y = arith.maximumf %l, %w;", "%l = math.log %x; %y = arith.maxnumf %l, %w;"),
    ],
)
def test_rounding_and_nan_are_no_faults(before, after):
    assert check(mapped(before), mapped(after)).verdict in ("same", "edge")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (SUM, "%y = arith.subf %x, %w;"),
        (THIRD, "%c = arith.constant 0.3333; %y = arith.mulf %x, %c;"),
        (SUM, ROUNDED),
        (ROUNDED, SUM),
        ("%y = math.roundeven %x;", "%y = math.round %x;"),
    ],
)
def test_other_numbers_differ(before, after):
    found = check(mapped(before), mapped(after))
    assert found.verdict == "differs"
    outputs = [
        explorer.run(explorer.parse(mapped(each)), found.example.inputs, device="reference") for each in (before, after)
    ]
    assert outputs[0].outputs[0][found.example.element] != outputs[1].outputs[0][found.example.element]


def test_a_sum_may_go_in_any_order_but_not_start_elsewhere():
    assert "equal in runs on" in check(summed("%i"), summed(f"{COUNT - 1} - %i")).reason
    assert check(summed("%i"), summed(f"{COUNT - 1} - %i", "1.0e-3")).verdict == "differs"


def test_undefined_elements_count_only_in_the_replacement():
    whole, short = mapped("%y = arith.subf %x, %x;"), mapped("%y = arith.subf %x, %x;", bounds=f"1 to {COUNT}")
    assert "%ys[0] was 0 and is now poison, as memref.alloc" in check(whole, short).reason
    assert check(short, whole).verdict == "same"


def test_a_new_access_out_of_range_differs_though_its_value_is_unused():
    body = "%y = arith.negf %w;"
    found = check(mapped(body), mapped(body, index="%i + 1"))
    assert found.verdict == "differs"
    assert f"out of range on axis 0, of size {COUNT}, in iteration {COUNT - 1}" in found.reason
    assert check(mapped(body, index="%i + 1"), mapped(body)).verdict == "unchecked"


@pytest.mark.parametrize(
    ("after", "reason"),
    [("%y = arith.addi %x, %w overflow<nsw>;", "nsw"), ("%q = arith.divui %x, %w; %y = arith.addi %x, %w;", "zero")],
)
def test_new_poison_and_traps_of_arithmetic_differ(after, reason):
    before, after = mapped("%y = arith.addi %x, %w;", "i32"), mapped(after, "i32")
    found = check(before, after)
    assert (found.verdict, reason in found.reason) == ("differs", True)
    assert check(after, before).verdict in ("same", "edge")


def test_a_changed_branch_that_no_input_takes_is_unchecked():
    def guarded(op):
        return mapped(
            f"""%p = arith.mulf %x, %w; %c = arith.constant 12345.678; %hit = arith.cmpf oeq, %p, %c;
            %far = arith.cmpf ogt, %x, %c; %farther = arith.cmpf ogt, %w, %c;
            %both = arith.andi %far, %farther : i1
            %never = arith.andi %both, %hit : i1
            %y = scf.if %never -> f32 {{ %v = {op} %x; scf.yield %v; }} else {{ scf.yield %w; }}"""
        )

    assert "no input took the branch that holds math." in check(guarded("math.sin"), guarded("math.cos")).reason
    assert check(guarded("math.sin"), guarded("math.sin").replace("%x, %w", "%w, %x")).verdict == "same"


def test_given_inputs_are_the_only_ones_tried(each_device):
    before, after = mapped("%y = math.absf %x;"), mapped("%y = arith.maximumf %x, %x;")
    positive = np.linspace(1, 2, COUNT, dtype=np.float32)
    assert check(before, after, inputs=[positive, 1], device=each_device).reason == "equal on the given inputs"
    found = check(before, after, inputs={"xs": -positive}, device=each_device)
    assert found.verdict == "differs"
    np.testing.assert_array_equal(found.example.inputs["%xs"], -positive)


def test_inputs_are_steered_into_a_rare_condition():
    flagged = """%c = arith.constant 37; %p = arith.cmpi eq, %x, %c; %d = arith.constant 91; %e = arith.muli %w, %d;
      %k = arith.constant 5005; %q = arith.cmpi eq, %e, %k;
      %both = arith.andi %p, %q : i1
      %y = arith.select %both, {}, %x;"""
    assert check(mapped(flagged.format("%w"), "i32"), mapped(flagged.format("%x"), "i32")).verdict == "differs"


@pytest.mark.parametrize(("distance", "verdict"), [(0, "same"), (7, "differs")])
def test_a_race_between_distant_iterations_is_found(distance, verdict):
    def doubled(loop):
        return f"""func.func @main(%xs: {F32}) {{
          {loop} {{
            %x = affine.load %xs[%i] : {F32}
            %y = arith.negf %x : f32
            affine.store %y, %xs[%i + {distance}] : {F32}
          }}
          return
        }}"""

    found = check(doubled("affine.for %i = 3 to 1990"), doubled("affine.parallel (%i) = (3) to (1990)"))
    assert found.verdict == verdict
    assert ("reverse order" in found.reason) == (verdict == "differs")


def test_a_linalg_op_that_overwrites_its_input_is_run_and_not_unrolled():
    type = "memref<100x100xf32>"

    def transposed(source):
        return f"""func.func @main(%x: {type}) {{
          %copy = memref.alloc() : {type}
          memref.copy %x, %copy : {type} to {type}
          linalg.transpose ins({source} : {type}) outs(%x : {type}) permutation = [1, 0]
          return
        }}"""

    subject = subject_of(explorer.parse(transposed("%copy")), explorer.parse(transposed("%x")), "main", None)
    with pytest.raises(TooSlow):
        refinement.check(subject, refinement.Budget(unrolled=500))
    assert DifferentialTest(subject, Settings(device="reference")).check().verdict == "differs"


def doubled(end):
    """Doubles the elements of a buffer of any size, up to the bound that `end` computes from its size `%n`."""
    return f"""func.func @main(%xs: memref<?xf32>) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %n = memref.dim %xs, %c0 : memref<?xf32>
      {end}
      scf.for %i = %c0 to %end step %c1 {{
        %x = memref.load %xs[%i] : memref<?xf32>
        %y = arith.addf %x, %x : f32
        memref.store %y, %xs[%i] : memref<?xf32>
      }}
      return
    }}"""


WHOLE = "%end = arith.addi %n, %c0 : index"


@pytest.mark.parametrize(
    "end",
    [
        "%most = arith.constant 1024 : index\n%end = arith.minui %n, %most : index",
        "%most = arith.constant 4096 : index\n%end = arith.minui %n, %most : index",
        "%end = affine.min affine_map<()[n] -> (n, 2048)>()[%n]",
        "%bits = arith.constant 11 : index\n%most = arith.shli %c1, %bits : index\n%end = arith.minui %n, %most : index",
    ],
)
def test_a_fault_that_needs_a_large_open_size_differs(end):
    assert check(doubled(WHOLE), doubled(end)).verdict == "differs"


def test_a_right_change_is_tried_at_a_large_open_size():
    found = check(doubled(WHOLE), doubled("%end = arith.maxui %n, %c0 : index"))
    assert found.verdict == "same"


def test_a_buffer_that_is_hoisted_out_of_a_long_parallel_loop_is_a_race():
    def program(outside, inside):
        return f"""func.func @main(%xs: {F32}, %ys: {F32}) {{
          {outside}
          affine.parallel (%i) = (0) to ({COUNT}) {{
            {inside}
            %x = affine.load %xs[%i] : {F32}
            memref.store %x, %scratch[] : memref<f32>
            %y = memref.load %scratch[] : memref<f32>
            affine.store %y, %ys[%i] : {F32}
          }}
          return
        }}"""

    scratch = "%scratch = memref.alloca() : memref<f32>"
    found = check(program("", scratch), program(scratch, ""))
    assert found.verdict == "differs"
    assert "writes what another uses" in found.reason
