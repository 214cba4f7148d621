"""Shardy's ops, as JAX writes them for `shard_map`, `pmap` and sharding constraints."""

import numpy as np
import pytest

import explorer

X = np.arange(16, dtype=np.float32).reshape(4, 4)
WHOLE, BLOCK = "tensor<4x4xf32>", "tensor<2x2xf32>"
CHANNEL = "channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>"
BLOCKS = '[{"row"}, {"column"}]'


def along(*axes):
    references = ", ".join(f'#stablehlo.axis_ref<name = "{axis}">' for axis in axes)
    groups = f"#stablehlo.replica_group_mesh_axes<mesh = @mesh, axes = [{references}]>"
    return f"{CHANNEL}, replica_groups = {groups}, use_global_device_ids"


def total(axis):
    return f"""%r = "stablehlo.all_reduce"(%block) <{{{along(axis)}}}> ({{
      ^bb0(%a: tensor<f32>, %b: tensor<f32>):
        %sum = stablehlo.add %a, %b : tensor<f32>
        stablehlo.return %sum : tensor<f32>
      }}) : ({BLOCK}) -> {BLOCK}
      sdy.return %r : {BLOCK}"""


def program(body, device_ids=""):
    return explorer.parse(f"""module attributes {{mhlo.num_partitions = 4 : i32}} {{
  sdy.mesh @mesh = <["row"=2, "column"=2]{device_ids}>
  func.func @main(%x: {WHOLE}) {{
    {body}
  }}
}}""")


def manual(body, sharding, result):
    return f"""%y = sdy.manual_computation(%x) in_shardings=[<@mesh, {BLOCKS}>] out_shardings=[<@mesh, {sharding}>]
        manual_axes={{"row", "column"}} (%block: {BLOCK}) {{
      {body}
    }} : ({WHOLE}) -> {result}
    return %y : {result}"""


def result_of(module, device="reference"):
    return explorer.run(module, [X], device=device).outputs[0]


def test_a_sum_along_one_axis_of_the_mesh(each_device):
    module = program(manual(total("column"), '[{"row"}, {}]', "tensor<4x2xf32>"))
    np.testing.assert_array_equal(result_of(module, each_device), X[:, :2] + X[:, 2:])


def test_the_first_axis_of_a_group_is_the_major_one():
    body = f"""%r = "stablehlo.all_gather"(%block) <{{all_gather_dim = 0 : i64, {along("column", "row")}}}>
        : ({BLOCK}) -> tensor<8x2xf32>
      sdy.return %r : tensor<8x2xf32>"""
    module = program(manual(body, "[{}, {}]", "tensor<8x2xf32>"))
    np.testing.assert_array_equal(result_of(module), np.vstack([X[:, :2], X[:, 2:]]))


@pytest.mark.parametrize(("ids", "expected"), [("", [[0, 1], [2, 3]]), (", device_ids=[3, 0, 1, 2]", [[3, 0], [1, 2]])])
def test_each_place_of_the_mesh_has_its_device(ids, expected):
    body = """%id = stablehlo.partition_id : tensor<ui32>
      %r = stablehlo.reshape %id : (tensor<ui32>) -> tensor<1x1xui32>
      sdy.return %r : tensor<1x1xui32>"""
    assert result_of(program(manual(body, BLOCKS, "tensor<2x2xui32>"), ids)).tolist() == expected


def test_nested_computations_each_take_an_axis():
    half = "tensor<2x4xf32>"
    body = f"""%y = sdy.manual_computation(%x) in_shardings=[<@mesh, [{{"row", ?}}, {{?}}]>]
        out_shardings=[<@mesh, [{{"row"}}, {{"column"}}]>] manual_axes={{"row"}} (%rows: {half}) {{
      %z = sdy.manual_computation(%rows) in_shardings=[<@mesh, [{{}}, {{"column"}}]>]
          out_shardings=[<@mesh, [{{}}, {{}}]>] manual_axes={{"column"}} (%block: {BLOCK}) {{
        {total("column")}
      }} : ({half}) -> {BLOCK}
      sdy.return %z : {BLOCK}
    }} : ({WHOLE}) -> tensor<4x2xf32>
    return %y : tensor<4x2xf32>"""
    np.testing.assert_array_equal(result_of(program(body)), X[:, :2] + X[:, 2:])


def test_annotations_hand_their_value_on():
    body = f"""%a = sdy.sharding_constraint %x <@mesh, {BLOCKS}> : {WHOLE}
    %b = sdy.reshard %a <@mesh, [{{}}, {{?}}], replicated={{"row"}}> : {WHOLE}
    %y = sdy.named_computation<"negate">(%b) (%c: {WHOLE}) {{
      %d = stablehlo.negate %c : {WHOLE}
      sdy.return %d : {WHOLE}
    }} : ({WHOLE}) -> {WHOLE}
    return %y : {WHOLE}"""
    np.testing.assert_array_equal(result_of(program(body)), -X)


def test_an_unreduced_result_is_refused():
    module = program(manual(f"sdy.return %block : {BLOCK}", '[{"row"}, {}], unreduced={"column"}', "tensor<4x2xf32>"))
    with pytest.raises(explorer.InputError, match="unreduced axes"):
        result_of(module)


def test_devices_take_their_own_branches_and_turns():
    body = f"""%id = stablehlo.partition_id : tensor<ui32>
      %zero = stablehlo.constant dense<0> : tensor<ui32>
      %one = stablehlo.constant dense<1> : tensor<ui32>
      %loop:2 = stablehlo.while(%i = %zero, %v = %block) : tensor<ui32>, {BLOCK} cond {{
        %go = stablehlo.compare LT, %i, %id : (tensor<ui32>, tensor<ui32>) -> tensor<i1>
        stablehlo.return %go : tensor<i1>
      }} do {{
        %next = stablehlo.add %i, %one : tensor<ui32>
        %twice = stablehlo.add %v, %v : {BLOCK}
        stablehlo.return %next, %twice : tensor<ui32>, {BLOCK}
      }}
      %is_one = stablehlo.compare EQ, %id, %one : (tensor<ui32>, tensor<ui32>) -> tensor<i1>
      %r = "stablehlo.if"(%is_one) ({{
        %negated = stablehlo.negate %loop#1 : {BLOCK}
        stablehlo.return %negated : {BLOCK}
      }}, {{
        stablehlo.return %loop#1 : {BLOCK}
      }}) : (tensor<i1>) -> {BLOCK}
      sdy.return %r : {BLOCK}"""
    factors = np.kron([[1, -2], [4, 8]], np.ones((2, 2)))
    np.testing.assert_array_equal(result_of(program(manual(body, BLOCKS, WHOLE))), X * factors)


def test_a_reproducer_takes_the_mesh_along(tmp_path):
    module = program(manual(total("column"), '[{"row"}, {}]', "tensor<4x2xf32>"))
    explorer.prepare(module, [X], device="reference").save_reproducer(tmp_path / "r.mlir")
    np.testing.assert_array_equal(result_of(explorer.load(tmp_path / "r.mlir")[0]), X[:, :2] + X[:, 2:])
