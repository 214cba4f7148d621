"""Races single kernels against the device's limits: `python benchmarks/hardware.py [--device gpu]`.

Products race NumPy's OpenBLAS on a CPU, and cuBLAS at full f32 precision, through PyTorch, on a GPU. The other ops are
held to the bandwidth of a plain copy on the same device.
"""

import argparse

import numpy as np
from racing import steady_time

import explorer
from kernels import devices

SQUARES = {"cpu": (128, 256, 512, 1024, 2048), "gpu": (2048, 4096, 8192)}
ODD_SHAPES = ((333, 777, 555), (1000, 1000, 1000), (16, 4096, 4096), (4096, 64, 4096))
SIDE = 8192
MOVING = {
    "add": ("tf.AddV2", "%x, %y", "", f"{SIDE}x{SIDE}x"),
    "tanh": ("tf.Tanh", "%x", "", f"{SIDE}x{SIDE}x"),
    "transpose": ("tf.Transpose", "%x, %axes", "1, 0", f"{SIDE}x{SIDE}x"),
    "sum of all": ("tf.Sum", "%x, %axes", "0, 1", ""),
    "sum of each row": ("tf.Sum", "%x, %axes", "1", f"{SIDE}x"),
    "sum of each column": ("tf.Sum", "%x, %axes", "0", f"{SIDE}x"),
}


def product(m, k, n):
    a, b, c = (f"tensor<{rows}x{columns}xf32>" for rows, columns in ((m, k), (k, n), (m, n)))
    return explorer.parse(f"""func.func @main(%a: {a}, %b: {b}) -> {c} {{
  %c = stablehlo.dot %a, %b : ({a}, {b}) -> {c}
  return %c : {c}
}}""")


def moving(op, operands, axes, shape):
    square, result = f"tensor<{SIDE}x{SIDE}xf32>", f"tensor<{shape}f32>"
    types = {"%x": square, "%y": square, "%axes": f"tensor<{axes.count(',') + 1}xi32>"}
    return explorer.parse(f"""func.func @main(%x: {square}, %y: {square}) -> {result} {{
  %axes = arith.constant dense<[{axes or 0}]> : {types["%axes"]}
  %r = "{op}"({operands}) : ({", ".join(types[name] for name in operands.split(", "))}) -> {result}
  return %r : {result}
}}""")


def library_time(a, b, kind):
    """And its product."""
    if kind == "cpu":
        return steady_time(lambda: a @ b), a @ b
    import torch

    torch.backends.cuda.matmul.allow_tf32 = False
    x, y = (torch.from_numpy(array).cuda() for array in (a, b))
    return steady_time(lambda: (x @ y, torch.cuda.synchronize())), (x @ y).cpu().numpy()


def race_products(kind):
    print(f"| product | library, GFLOP/s | our kernel | our call, from Python |\n|{' --- |' * 4}")
    for m, k, n in (*((side,) * 3 for side in SQUARES[kind]), *ODD_SHAPES):
        program = explorer.prepare(product(m, k, n), device=kind)
        a, b = map(np.array, program.inputs.values())
        rounds = [
            (steady_time(program.run), program.measure(51).seconds, library_time(a, b, kind)[0]) for _ in range(3)
        ]
        call, kernel, theirs = map(min, zip(*rounds, strict=True))
        expected = library_time(a, b, kind)[1]
        np.testing.assert_allclose(program.run().outputs[0], expected, atol=1e-5 * np.abs(expected).max())
        print(f"| {m}×{k}×{n} | {2e-9 * m * k * n / theirs:.0f} | {theirs / kernel:.2f} | {theirs / call:.2f} |")


def race_bandwidth(kind):
    limit = devices.choose(kind).roofline().bytes
    print(f"\n| {SIDE}×{SIDE} f32 | GB/s | share of a copy's {limit / 1e9:.0f} GB/s |\n|{' --- |' * 3}")
    for name, case in MOVING.items():
        result = explorer.prepare(moving(*case), device=kind, fuse=True).measure(15)
        rate = (4 * SIDE**2 * (1 + ("%y" in case[1])) + result.outputs[0].nbytes) / result.seconds
        print(f"| {name} | {rate / 1e9:.0f} | {rate / limit:.0%} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cpu", "gpu"), default="cpu")
    kind = parser.parse_args().device
    race_products(kind)
    race_bandwidth(kind)
