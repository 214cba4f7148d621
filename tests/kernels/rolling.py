"""Helps to test that a loop is lowered once."""

import numpy as np

import explorer
from kernels.primitives.graph import nested_graphs


def prepared(text, *inputs, outputs=None, device="reference"):
    return explorer.prepare(explorer.parse(text), list(inputs), outputs, device=device)


def node_count(program):
    """Counts the nodes of a program that is one graph, with those of its loops and branches."""
    graph = program._lowered.graph
    return sum(len(each.nodes) for each in (graph, *nested_graphs(graph)))


def assert_rolled(make_case, counts=(5, 11), outputs=None, device="reference"):
    """Holds the program for each trip count to its expected result, and all to one size."""
    sizes = set()
    for count in counts:
        text, inputs, expected = make_case(count)
        program = prepared(text, *inputs, outputs=outputs, device=device)
        np.testing.assert_allclose(program.run().outputs[0], expected, rtol=1e-4, atol=1e-5)
        sizes.add(node_count(program))
    assert len(sizes) == 1


def numbers(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)
