"""Races XLA on whole models: `python benchmarks/running.py [--device gpu] FILE...`. Needs jax.

It takes StableHLO files, and adds the models of `models.py`. Each model's outputs are held to XLA's. A first result is
timed from the text, with the worker already started, and without making or placing the inputs.
"""

import argparse
import os
import re
import time
from pathlib import Path

import jax
import numpy as np
from first_results import WARM_UP, first_results
from jaxlib import xla_client
from models import LOOPS, MODELS
from racing import steady_time

import explorer


def compiled(text, peer):
    return peer.client.compile_and_load(text, xla_client.DeviceList((peer,)), xla_client.CompileOptions())


def without_tf32(text):
    """On a GPU, XLA rounds the operands of an f32 product to TF32 unless the op asks for the highest precision."""
    text = text.replace("[DEFAULT, DEFAULT]", "[HIGHEST, HIGHEST]").replace("precision DEFAULT", "precision HIGHEST")
    products = re.findall(r"= stablehlo\.(?:dot|convolution).*", text)
    assert all("HIGHEST" in product for product in products), "a product states no precision"
    return text


def race(name, text, device, repeats):
    module, peer = explorer.parse(text), jax.devices(device)[0]
    fused = explorer.prepare(module, device=device, fuse=True)
    given = {value.name: np.array(array) for value, array in fused.inputs.items()}
    arguments = module.functions()["main"].body.arguments
    inputs = jax.block_until_ready([jax.device_put(given[value.name], peer) for value in arguments])
    their_text, their_firsts = without_tf32(text) if device == "gpu" else text, []
    for _ in range(repeats):
        start = time.perf_counter()
        program = compiled(their_text, peer)
        jax.block_until_ready(program.execute(inputs))
        their_firsts.append(time.perf_counter() - start)
    their_first = min(their_firsts)
    for ours, theirs in zip(fused.run().outputs, map(np.asarray, program.execute(inputs)), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4 * np.abs(theirs).max())
    plain = explorer.prepare(module, given, device=device)
    jobs = [fused.run, plain.run, lambda: jax.device_get(program.execute(inputs))]
    rounds = [list(map(steady_time, jobs)) for _ in range(3)]
    steady, op_by_op, theirs = map(min, zip(*rounds, strict=True))
    on_device = []
    if device == "gpu":  # fetching the outputs can take longer than computing them
        unfetched = steady_time(lambda: jax.block_until_ready(program.execute(inputs)))
        on_device = [f"{seconds * 1e3:.3g} ms" for seconds in (unfetched, fused.measure(9).seconds)]
    cold, warm = first_results(text, given, device, repeats)
    cells = [f"{theirs * 1e3:.3g} ms", *(f"{theirs / ours:.2f}" for ours in (steady, op_by_op))]
    cells += [f"{their_first:.2f} s", *(f"{their_first / ours:.2f}" for ours in (warm, cold))]
    print(f"| `{name}` | {' | '.join(cells + on_device)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cpu", "gpu"), default="cpu")
    parser.add_argument("--repeats", type=int, default=2, help="of each first result")
    parser.add_argument("--loops", action="store_true", help="add the loops of models.py, and not its other models")
    parser.add_argument("files", nargs="*", type=Path)
    options = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # XLA would take most of a GPU's memory
    compiled(WARM_UP, jax.devices(options.device)[0])
    titles = ["model", "XLA, steady", "fused", "op by op", "XLA, first result", "cached", "empty cache"]
    if options.device == "gpu":
        titles += ["XLA, not fetched", "our kernels"]
    print(f"| {' | '.join(titles)} |\n|{' --- |' * len(titles)}")
    for file in options.files:
        race(file.stem, file.read_text(), options.device, options.repeats)
    for model in LOOPS if options.loops else MODELS:
        race(model.__name__, model(), options.device, options.repeats)
