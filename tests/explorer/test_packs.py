import random

import numpy as np
import pytest

import explorer
import samples
from explorer.rewriting.packs import PACKS

# What each pack must leave none of in its sample's `main`.
GONE = {
    "canonicalize": ("stablehlo.log", "stablehlo.sqrt", "stablehlo.broadcast_in_dim"),
    "resource-ops": ("tf.Resource",),
    "resource-ops-in-cluster": ("tf.Resource", "tf.AssignSub"),
    "lower-tf": ("tf.TensorScatter", "tf.Squared", "tf.Relu", "tf.DivNoNan"),
    "sink-transposes": ("tf.Transpose",),
    "dequantize-after-gather": (),
    "tensor-arrays": ("tf.TensorArray",),
    "tensor-lists": ("tf.TensorList",),
    "unused-results": ("stablehlo.cosine",),
    "collectives": ("tf.Collective",),
    "gather-to-tf": ("mhlo.",),
    "gather-to-tfl": ("stablehlo.",),
}


def rewritten(module, pack):
    """Returns the rewritten module, parsed again from its text, once every step has passed its check."""
    trace = explorer.rewrite(module, explorer.load_rules(pack), check=True)
    assert trace.steps
    assert [(s.rule, s.check.reason) for s in trace.steps if s.verdict not in ("same", "edge")] == []
    again = explorer.parse(trace.module.to_text())
    assert not again.problems
    return again


def assert_same_results(before, after, inputs=None):
    first = explorer.prepare(before, inputs, device="reference")
    given = {value.name: array for value, array in first.inputs.items() if value.block}
    wanted, got = first.run(), explorer.run(after, inputs or given, device="reference")
    assert len(wanted.outputs) == len(got.outputs) > 0
    for ours, theirs in zip(got.outputs, wanted.outputs, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)


def kinds(module):
    return [op.name for op in module.functions()["main"].walk()][1:-1]


@pytest.mark.parametrize("pack", PACKS)
def test_sample_passes_its_checks_and_keeps_its_results(pack):
    module = explorer.load(samples.of_pack(pack))[0]
    after = rewritten(module, pack)
    assert [name for name in kinds(after) if name.startswith(GONE[pack])] == []
    assert_same_results(module, after)


def test_scatter_add_keeps_the_updates_of_a_repeated_index(function):
    module = function("t: 4xi32, i: 3x1xi64, u: 3xi32", "r = tf.TensorScatterAdd(t, i, u) : 4xi32")
    inputs = [[1, 2, 3, 4], [[1], [1], [2]], [10, 20, 5]]
    assert explorer.run(rewritten(module, "lower-tf"), inputs, device="reference").outputs[0].tolist() == [1, 32, 8, 4]


@pytest.mark.parametrize(
    "line",
    [
        "Square(a) : 4xf32",
        "Reciprocal(a) : 4xf32",
        "Rsqrt(a) : 4xf32",
        "Softsign(a) : 4xf32",
        "IsNan(a) : 4xi1",
        "ClipByValue(a, low, high) : 4xf32",
        "TensorScatterSub(a, i, a) : 4xf32",
    ],
)
def test_other_lowerings(function, line):
    rewritten(function("a: 4xf32, i: 4x1xi32, low: f32, high: f32", f"r = tf.{line}"), "lower-tf")


def test_only_clusters_and_their_callees_are_decomposed():
    after = rewritten(explorer.load(samples.of_pack("resource-ops-in-cluster"))[0], "resource-ops-in-cluster")
    assert [op.name for op in after.walk() if "AssignAdd" in op.name or "AssignSub" in op.name] == [
        "tf.AssignAddVariableOp"
    ]


@pytest.mark.parametrize(
    ("name", "operands", "attributes"),
    [
        ("ApplyKerasMomentum", "vvsgs", "use_nesterov = true"),
        ("ApplyKerasMomentum", "vvsgs", ""),
        ("ApplyMomentum", "vvsgs", ""),
        ("ApplyAdagrad", "vvsg", ""),
        ("ApplyAdagradV2", "vvssg", "update_slots = false"),
        ("ApplyAdam", "vvvssssssg", ""),
        ("ApplyAdam", "vvvssssssg", "use_nesterov = true"),
        ("ApplyRMSProp", "vvvssssg", ""),
        ("ScatterUpdate", "vig", ""),
        ("ScatterMax", "vis", ""),
        ("ScatterNdSub", "vng", ""),
    ],
)
def test_each_op_on_variables(name, operands, attributes):
    kind = {"v": "!tf_type.resource<tensor<3xf32>>", "s": "f32", "g": "3xf32", "i": "3xi32", "n": "3x1xi32"}
    types = [f"tensor<{kind[letter]}>" for letter in operands]
    names = [f"%a{k}" for k in range(len(types))]
    module = explorer.parse(f"""func.func @main({", ".join(map(": ".join, zip(names, types, strict=True)))}) {{
      "tf.Resource{name}"({", ".join(names)}) {{{attributes}}} : ({", ".join(types)}) -> ()
      return
    }}""")
    assert f"tf.Resource{name}" not in kinds(rewritten(module, "resource-ops"))


def test_dequantize_moves_only_where_that_saves_work():
    text = samples.of_pack("dequantize-after-gather").read_text()
    assert kinds(rewritten(explorer.parse(text), "dequantize-after-gather")) == ["tfl.gather", "tfl.dequantize"]
    assert not explorer.rewrite(
        explorer.parse(text.replace("500x", "2x")), explorer.load_rules("dequantize-after-gather")
    ).steps


@pytest.mark.parametrize("pack", ["gather-to-tf", "gather-to-tfl"])
@pytest.mark.parametrize("seed", range(15))
def test_any_gather(function, pack, seed):
    chance = random.Random(seed)
    shape = [chance.randint(2, 4) for _ in range(chance.randint(1, 3))]
    indexed = chance.sample(range(len(shape)), chance.randint(1, len(shape)))
    sizes = [chance.choice([1, size, chance.randint(1, size)]) for size in shape]
    collapsed = [axis for axis, size in enumerate(sizes) if size == 1 and chance.random() < 0.7]
    batch, window = (
        [chance.randint(1, 3) for _ in range(chance.randint(0, 2))],
        [n for k, n in enumerate(sizes) if k not in collapsed],
    )
    offsets, vector_axis = (
        sorted(chance.sample(range(len(batch) + len(window)), len(window))),
        chance.randint(0, len(batch)),
    )
    parts = {True: iter(window), False: iter(batch)}
    result = [next(parts[axis in offsets]) for axis in range(len(batch) + len(window))]
    x, i, r = (
        "".join(f"{n}x" for n in sizes)
        for sizes in (shape, [*batch[:vector_axis], len(indexed), *batch[vector_axis:]], result)
    )
    numbers = f"offset_dims = {offsets}, collapsed_slice_dims = {collapsed}, start_index_map = {indexed}, index_vector_dim = {vector_axis}"
    attributes = f"dimension_numbers = #stablehlo.gather<{numbers}>, slice_sizes = array<i64: {str(sizes)[1:-1]}>"
    module = function(f"x: {x}f32, i: {i}i32", f"r = stablehlo.gather(x, i) {{{attributes}}} : {r}f32")
    after = rewritten(module, pack)
    assert "stablehlo.gather" not in kinds(after)
    table = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    index_shape = [*batch[:vector_axis], len(indexed), *batch[vector_axis:]]
    for choices in (range(-2, 6), [-(2**31)], [2**31 - 1]):
        assert_same_results(module, after, [table, np.random.default_rng(seed).choice(choices, index_shape)])


ROWS = "dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>"


@pytest.mark.parametrize("pack", ["gather-to-tf", "gather-to-tfl"])
@pytest.mark.parametrize(
    ("indices", "expected", "is_clamped"),
    [([0, 2], [10, 30], False), ([0, 3], [10, 30], True), ([-1, 1], [10, 20], True), ([2**40, 0], [30, 10], True)],
)
def test_gather_is_clamped_unless_its_constant_indices_fit(function, pack, indices, expected, is_clamped):
    gather = f"r = stablehlo.gather(x, i) {{{ROWS}, slice_sizes = array<i64: 1>}} : 2xf32"
    trace = explorer.rewrite(function("x: 3xf32", f"i = {indices} : 2xi64", gather), explorer.load_rules(pack))
    assert explorer.run(trace.module, [[10, 20, 30]], device="reference").outputs[0].tolist() == expected
    folded = [step for step in trace.steps if step.rule == "fold_new_op"]
    assert (len(folded) > 1) == is_clamped  # the indices are reshaped in any case


def test_transpose_with_another_user_stays(function):
    lines = ["p = [1, 0] : 2xi32", "t = tf.Transpose(a, p) : 3x2xf32", "n = tf.Neg(t) : 3x2xf32"]
    module = function("a: 2x3xf32", *lines, "r = tf.MatMul(n, t) {transpose_b = true} : 3x3xf32")
    trace = explorer.rewrite(module, explorer.load_rules("sink-transposes"))
    assert [miss.reason for miss in trace.nearest_misses("sink_transpose")] == [
        "other ops use the transpose of operand 0"
    ]


def test_list_is_pushed_and_popped_through_a_branch_and_a_call():
    module = explorer.parse("""!list = tensor<!tf_type.variant<tensor<2xf32>>>
    func.func @main(%flag: tensor<i1>, %x: tensor<2xf32>) -> (tensor<2xf32>, tensor<i32>) {
      %any = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
      %empty = "tf.EmptyTensorList"(%any, %any) : (tensor<i32>, tensor<i32>) -> !list
      %one = func.call @push(%empty, %x) : (!list, tensor<2xf32>) -> !list
      %more = "tf.If"(%flag, %one, %x) {then_branch = @push, else_branch = @keep} : (tensor<i1>, !list, tensor<2xf32>) -> !list
      %rest, %top = "tf.TensorListPopBack"(%more, %any) : (!list, tensor<i32>) -> (!list, tensor<2xf32>)
      %length = "tf.TensorListLength"(%rest) : (!list) -> tensor<i32>
      return %top, %length : tensor<2xf32>, tensor<i32>
    }
    func.func private @push(%list: !list, %x: tensor<2xf32>) -> !list {
      %longer = "tf.TensorListPushBack"(%list, %x) : (!list, tensor<2xf32>) -> !list
      return %longer : !list
    }
    func.func private @keep(%list: !list, %x: tensor<2xf32>) -> !list { return %list : !list }""")
    after = rewritten(module, "tensor-lists")
    assert not [name for name in kinds(after) if "TensorList" in name]
    for flag in (True, False):
        assert_same_results(module, after, [flag, [1, 2]])


def test_ops_with_effects_are_neither_merged_nor_erased():
    module = explorer.parse("""func.func @main(%v: tensor<!tf_type.resource>, %ref: tensor<!tf_type.f32ref>, %x: tensor<f32>, %n: tensor<1xi32>) -> tensor<f32> {
      %a = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource>) -> tensor<f32>
      "tf.AssignVariableOp"(%v, %x) : (tensor<!tf_type.resource>, tensor<f32>) -> ()
      %b = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource>) -> tensor<f32>
      %unused = "tf.Assign"(%ref, %x) : (tensor<!tf_type.f32ref>, tensor<f32>) -> tensor<!tf_type.f32ref>
      %unknown = "mine.log"(%x) : (tensor<f32>) -> tensor<f32>
      %c = "tf.RandomUniform"(%n) : (tensor<1xi32>) -> tensor<f32>
      %d = "tf.RandomUniform"(%n) : (tensor<1xi32>) -> tensor<f32>
      %sum = "tf.AddN"(%a, %b, %c, %d) : (tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>) -> tensor<f32>
      return %sum : tensor<f32>
    }""")
    assert explorer.rewrite(module, explorer.load_rules("canonicalize")).steps == []


def test_reductions_merge_only_if_their_bodies_agree():
    reduce = "stablehlo.reduce(%x init: %z) applies stablehlo.{} across dimensions = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<f32>".format
    module = explorer.parse(f"""func.func @main(%x: tensor<3xf32>, %z: tensor<f32>) -> (tensor<f32>, tensor<f32>, tensor<f32>) {{
      %a = {reduce("add")}\n %b = {reduce("maximum")}\n %c = {reduce("add")}
      return %a, %b, %c : tensor<f32>, tensor<f32>, tensor<f32>
    }}""")
    assert "return %a, %b, %a" in rewritten(module, "canonicalize").to_text()


def test_a_graphdef_keeps_its_outputs_when_canonicalized():
    module = explorer.load(samples.FOLDER / "classifier.pbtxt")[0]
    after = explorer.parse(explorer.rewrite(module, explorer.load_rules("canonicalize")).module.to_text())
    assert explorer.run(after, device="reference").names == explorer.run(module, device="reference").names


def test_constants_whose_values_are_left_out_are_not_merged(function):
    weights = [f"{name} = tf.Const() {{value = dense_resource<__elided__> : tensor<2xf32>}} : 2xf32" for name in "pq"]
    assert (
        explorer.rewrite(function("", *weights, "r = tf.Sub(p, q) : 2xf32"), explorer.load_rules("canonicalize")).steps
        == []
    )


def refusals(module, pack, rule):
    trace = explorer.rewrite(module, explorer.load_rules(pack))
    assert rule not in [step.rule for step in trace.steps]
    return " ".join(miss.reason for miss in trace.nearest_misses(rule))


@pytest.mark.parametrize("name", ["_permutation_of", "_TRANSPOSES"])
def test_crash_in_a_pack_is_our_fault(monkeypatch, function, name):
    monkeypatch.setattr(f"explorer.rewriting.packs.sink_transposes.{name}", None)
    module = function("a: 2x3xf32", "p = [1, 0] : 2xi32", "t = tf.Transpose(a, p) : 3x2xf32", "n = tf.Neg(t) : 3x2xf32")
    with pytest.raises(explorer.InputError, match=r"sink_transposes.py:.*fault in IR Explorer's built-in rules"):
        explorer.rewrite(module, explorer.load_rules("sink-transposes"))


@pytest.mark.parametrize(
    ("name", "zero", "element", "is_dropped"),
    [
        ("AddV2", "0.0", "f32", False),
        ("AddV2", "-0.0", "f32", True),
        ("Sub", "0.0", "bf16", True),
        ("Sub", "-0.0", "bf16", False),
        ("AddV2", "0", "i32", True),
    ],
)
def test_only_a_zero_that_keeps_signs_is_dropped(function, name, zero, element, is_dropped):
    module = function(f"x: 2x{element}", f"z = {zero} : {element}", f"r = tf.{name}(x, z) : 2x{element}")
    assert bool(explorer.rewrite(module, explorer.load_rules("canonicalize")).steps) == is_dropped


def test_reads_of_a_ref_are_not_merged_across_an_assignment(function):
    lines = ["a = tf.Identity(v) : f32", "w = tf.Assign(v, x) : !tf_type.f32ref", "b = tf.Identity(v) : f32"]
    module = function("v: !tf_type.f32ref, x: f32", *lines, "r = tf.Sub(a, b) : f32")
    assert "ref" in refusals(module, "canonicalize", "merge_twins")


def test_transposes_of_a_tensor_quantized_along_an_axis_stay(function):
    x, t, r = (f"2x2x2x!quant.uniform<i8:f32:{axis},{{1.0,2.0}}>" for axis in (0, 2, 1))
    lines = ["p = [1, 2, 0] : 3xi32", f"t = tfl.transpose(x, p) : {t}", f"r = tfl.transpose(t, p) : {r}"]
    assert "quantized" in refusals(function(f"x: {x}", *lines), "sink-transposes", "merge_transposes")


LIST = "!tf_type.variant"


@pytest.mark.parametrize(
    ("line", "rule", "reason"),
    [
        (f"PushBack(list, item) : {LIST}", "push_onto_buffer", "may have another shape"),
        (f"SetItem(list, at, item) : {LIST}", "set_item_in_buffer", "may have another shape"),
        (f"ScatterIntoExistingList(list, rows, places) : {LIST}", "scatter_into_buffer", "may grow"),
        ("ElementShape(list) : *xi32", "element_shape_of_buffer", "not static"),
    ],
)
def test_list_that_may_not_stay_a_tensor_is_left(function, line, rule, reason):
    lines = ["any = -1 : i32", f"list = tf.TensorListFromTensor(rows, any) : {LIST}", f"r = tf.TensorList{line}"]
    module = function("rows: 2x3xf32, item: ?xf32, at: i32, places: 2xi32", *lines)
    assert reason in refusals(module, "tensor-lists", rule)


def test_list_of_a_static_shape_takes_any_item(function):
    lines = [f"list = tf.TensorListFromTensor(rows, shape) : {LIST}", f"more = tf.TensorListPushBack(list, x) : {LIST}"]
    module = function("rows: 2x3xf32, x: ?xf32", "shape = [3] : 1xi32", *lines, "r = tf.TensorListLength(more) : i32")
    after = explorer.rewrite(module, explorer.load_rules("tensor-lists")).module
    assert not [name for name in kinds(after) if "TensorList" in name]


def test_loop_that_trades_its_list_is_left():
    text = samples.of_pack("tensor-lists").read_text().replace("(%next, %total, %kept)", "(%next, %total, %empty)")
    text = text.replace("(%zero, %start, %empty)", "(%zero, %start, %inputs)")
    assert "trade" in refusals(explorer.parse(text), "tensor-lists", "carry_buffer_in_loop")


def test_array_whose_elements_may_differ_in_shape_is_left():
    text = samples.of_pack("tensor-arrays").read_text().replace("tensor<4xf32>", "tensor<?xf32>")
    assert "tf.TensorArrayV3" not in kinds(
        explorer.rewrite(explorer.parse(text), explorer.load_rules("tensor-arrays")).module
    )
    unstated = explorer.parse(text.replace("shape<4>", "shape<*>"))
    assert "static shape" in refusals(unstated, "tensor-arrays", "array_as_variable")


def test_scatter_at_one_index_gets_a_list_of_updates():
    module = explorer.parse("""!handle = tensor<!tf_type.resource<tensor<3xf32>>>
    func.func @main(%v: !handle, %at: tensor<i32>, %x: tensor<f32>) {
      "tf.ResourceScatterAdd"(%v, %at, %x) : (!handle, tensor<i32>, tensor<f32>) -> ()
      return
    }""")
    (scatter,) = (op for op in rewritten(module, "resource-ops").walk() if op.name == "tf.TensorScatterAdd")
    assert [value.type.shape for value in scatter.operands[1:]] == [(1, 1), (1,)]


def test_folded_truth_is_printed_as_mlir_reads_it():
    module = explorer.parse("""func.func @main() -> i1 {
      %one = arith.constant 1 : i32
      %equal = arith.cmpi eq, %one, %one : i32
      return %equal : i1
    }""")
    assert "1 : i1" in rewritten(module, "canonicalize").to_text()


def test_array_accesses_in_two_branches_are_named_in_a_fixed_order():
    read = """func.func private @NAME(%array: !handle, %at: tensor<i32>, %flow: tensor<f32>) -> tensor<3xf32> {
      %row = "tf.TensorArrayReadV3"(%array, %at, %flow) : (!handle, tensor<i32>, tensor<f32>) -> tensor<3xf32>
      return %row : tensor<3xf32>
    }\n"""
    module = explorer.parse(
        """!handle = tensor<!tf_type.resource>
    func.func @main(%flag: tensor<i1>, %at: tensor<i32>) -> tensor<3xf32> {
      %size = "tf.Const"() {value = dense<2> : tensor<i32>} : () -> tensor<i32>
      %array, %flow = "tf.TensorArrayV3"(%size) {dtype = f32, element_shape = #tf_type.shape<3>} : (tensor<i32>) -> (!handle, tensor<f32>)
      %row = "tf.If"(%flag, %array, %at, %flow) {then_branch = @a, else_branch = @b} : (tensor<i1>, !handle, tensor<i32>, tensor<f32>) -> tensor<3xf32>
      return %row : tensor<3xf32>
    }\n"""
        + read.replace("NAME", "a")
        + read.replace("NAME", "b")
    )
    # The traces are all kept, so that each one's ops lie at other addresses.
    traces = [explorer.rewrite(module, explorer.load_rules("tensor-arrays")) for _ in range(30)]
    for trace in traces:
        reads = [op.results[0].name for op in trace.module.walk() if op.name == "tf.ReadVariableOp"]
        assert reads == ["%read_variable_op", "%read_variable_op_1"]
