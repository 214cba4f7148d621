import itertools
import json
import random
from xml.etree import ElementTree

import pytest

import explorer
import samples
from explorer.graph import export, partitioning, search
from explorer.graph.colouring import Colouring
from explorer.graph.groups import Group
from explorer.graph.outline import Outline
from explorer.graph.scene import Scene


def random_graph(seed, size, has_cycles=False):
    chance, text = random.Random(seed), ""
    names = [f"{chance.choice(['', 'a/', 'a/b/', 'c/'])}n{k}" for k in range(size)]
    for k, name in enumerate(names):
        pool = names if has_cycles and chance.random() < 0.1 else names[max(0, k - 8) : k]
        inputs = "".join(f' input: "{source}"' for source in chance.sample(pool, min(len(pool), chance.randint(1, 2))))
        text += f'node {{ name: "{name}" op: "Work"{inputs} }}\n'
    return explorer.parse(text)


def opened_scene(module):
    outline = Outline(module)
    return Scene(outline, outline.all_groups())


def overlap(a, b):
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


@pytest.mark.parametrize("seed", range(25))
def test_nodes_never_overlap_and_edges_go_around_them(seed):
    scene = opened_scene(random_graph(seed, 40, has_cycles=seed % 2))
    leaves = [node for node in scene.nodes if not node.is_open]
    assert len(leaves) == 40
    assert not any(overlap(a.rect, b.rect) for a, b in itertools.combinations(leaves, 2))
    for route in scene.routes:
        for (x0, y0), (x1, y1) in itertools.pairwise(route.points):
            hull = (min(x0, x1), min(y0, y1) + 0.1, max(x0, x1), max(y0, y1) - 0.1)
            assert not any(overlap(hull, node.rect) for node in leaves)
    for node in scene.nodes:
        if outer := scene.nodes_by_item.get(scene.outline.parents[node.item]):
            assert all(
                a <= b
                for a, b in zip((*outer.rect[:2], *node.rect[2:]), (*node.rect[:2], *outer.rect[2:]), strict=True)
            )


@pytest.mark.parametrize("seed", range(10))
def test_every_operand_is_reached_by_an_unbroken_edge(seed):
    scene = opened_scene(random_graph(seed, 30))
    onward = {}
    for route in scene.routes:
        start, end = (tuple(round(n, 3) for n in route.points[k]) for k in (0, -1))
        onward.setdefault(start, []).append((end, route))
    for source, target, _, _ in scene.outline.edges:
        left, _, right, bottom = scene.nodes_by_item[source].rect
        reached = list(onward[round((left + right) / 2, 3), round(bottom, 3)])
        for end, route in reached:
            reached += [] if route.has_arrow else [step for step in onward[end] if step not in reached]
        assert any(route.has_arrow and route.edge.target is target for _, route in reached)


def test_scopes_group_and_constants_sit_on_their_users():
    scene = opened_scene(explorer.load(samples.FOLDER / "attention.mlir")[0])
    assert [node.label.title for node in scene.nodes if node.is_open] == ["@main", "project", "scores", "softmax"]
    lines = {node.label.title: node.label.lines for node in scene.nodes}
    assert lines["multiply"] == ("0.125",)
    assert "constant" not in lines


def test_oversized_group_is_split_and_loses_nothing():
    text = "".join(f'node {{ name: "n{k + 1}" op: "Neg" input: "n{k}" }}' for k in range(1000))
    outline = Outline(explorer.parse(text))
    groups = [outline.root, *(member for member in outline.root.members() if isinstance(member, Group))]
    assert max(len(group.children) for group in groups) <= partitioning.MAX_CHILDREN
    assert outline.root.op_counts == {"tf.Neg": 1000}


def test_names_stay_text_in_svg_and_dot():
    scene = opened_scene(explorer.parse(r'node { name: "<b>&\"\001" op: "Placeholder" }'))
    assert '<b>&"?' in [element.text for element in ElementTree.fromstring(export.svg(scene)).iter()]
    assert r'<b>&\"?"' in export.dot(scene)


def residual_chain(count):
    text, x = 'node { name: "x" op: "Placeholder" }', "x"
    for k in range(count):
        for name, op, inputs in (
            ("a", "Tanh", [x]),
            ("b", "Neg", [f"a{k}"]),
            ("c", "Abs", [f"b{k}"]),
            ("d", "AddV2", [x, f"c{k}"]),
            ("e", "Relu", [f"d{k}"]),
        ):
            text += f'node {{ name: "{name}{k}" op: "{op}" input: {json.dumps(inputs)} }}'
        x = f"e{k}"
    return explorer.parse(text)


def test_repeated_blocks_are_found_without_names():
    groups = [child for child in Outline(residual_chain(10)).root.children if isinstance(child, Group)]
    assert [[op.label[0] for op in group.children] for group in groups] == [list("abcde")] * 10


def test_operands_arrive_in_order_or_are_numbered():
    for seed in range(10):
        scene = opened_scene(random_graph(seed, 30))
        for op in scene.outline.ops[1:]:
            routes = sorted(
                (w for w in scene.routes if w.has_arrow and w.edge.target is op), key=lambda w: w.points[-1][0]
            )
            positions = [op.operands.index(route.edge.value) for route in routes]
            assert positions == sorted(positions) or [route.operand_number for route in routes] == list(
                map(str, positions)
            )


@pytest.mark.parametrize("seed", range(10))
def test_opening_a_group_keeps_the_order_of_the_rest(seed):
    outline = Outline(random_graph(seed, 40))
    before = Scene(outline, set())
    after = Scene(outline, {("a", 0)}, previous=before)
    for one, other in itertools.permutations([node for node in before.nodes if node.label.title != "a"], 2):
        new, new_other = after.nodes_by_item[one.item].rect, after.nodes_by_item[other.item].rect
        if one.rect[1] == other.rect[1] and new[1] == new_other[1]:
            assert (one.rect[0] < other.rect[0]) == (new[0] < new_other[0])


def test_tracing_and_showing_only_some_ops():
    outline = Outline(residual_chain(2))
    ops = {op.label: op for op in outline.ops}

    def labels(items):
        return " ".join(sorted(item.label for item in items))

    assert labels(outline.adjacency.between([ops["b0"], ops["e0"]])) == "b0 c0 d0 e0"
    assert labels(outline.adjacency.producers([ops["b0"]])) == "a0 b0 x"
    assert labels(outline.adjacency.users([ops["c1"]])) == "c1 d1 e1"
    narrow = Outline(outline.module, outline.adjacency.neighbours([ops["d0"]]))
    assert labels(node.item for node in Scene(narrow, set()).nodes) == "c0 d0 e0 x"


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("op:^stablehlo.(exp|div)", "%exp %weights"),
        ("shape:256", "%peak %sum"),
        ("reduce name:softmax/m", "%peak"),
        ("attr:permutation", "%kt"),
        ("64×256", "%kt"),
        ("scores/(", ""),
    ],
)
def test_search(query, names):
    outline = Outline(explorer.load(samples.FOLDER / "attention.mlir")[0])
    assert [op.results[0].name for op in search.find(outline, query)] == names.split()


def test_colouring_by_device_inherits_from_a_launch():
    outline = Outline(
        explorer.parse("""
      "tf_device.launch"() ({ "tf.A"() : () -> ()
        "tf.B"() {device = "/device:CPU:0"} : () -> ()
        tf_device.return }) {device = "/device:TPU:1"} : () -> ()
      "tf.C"() : () -> ()""")
    )
    colouring = Colouring(outline, "device")
    numbers = [colouring.legend_index(op) for op in outline.ops if op.name in ("tf.A", "tf.B", "tf.C")]
    assert (colouring.legend, numbers) == (["TPU 1", "CPU 0"], [0, 1, None])
