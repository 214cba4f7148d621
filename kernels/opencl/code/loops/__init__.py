"""The loops of each kind of kernel, chosen by the kind of device and the shapes."""

from collections.abc import Callable
from functools import lru_cache

from kernels.opencl.code.group import Group, anchor_of
from kernels.opencl.code.loops import elementwise, matmul_cpu, matmul_gpu, reduction, scatter, tensor_cores
from kernels.opencl.code.loops.product import Form
from kernels.opencl.code.loops.tiling import problem_of
from kernels.opencl.code.target import Code, Target
from kernels.runtime.execution import bytes_of, flops_of


@lru_cache(maxsize=4096)
def write(group: Group, target: Target) -> Code:
    code = _schedule_for(group, target)(group, target)
    reads = [k for k, node in enumerate(group) if node.primitive == "input"]
    computed = [k for k, node in enumerate(group) if node.primitive not in ("input", "reshape")]
    parts = group[-1].params.parts if isinstance(group[-1].params, Form) else 1
    flops = flops_of(group, computed) // parts  # each partial sum takes only its share of the terms
    return code._replace(flops=flops, bytes=bytes_of(group, reads, computed, [len(group) - 1]))


def _schedule_for(group: Group, target: Target) -> Callable[[Group, Target], Code]:
    anchor = group[anchor_of(group)]
    if anchor.primitive != "matmul":
        return {"put": scatter.write, "reduce": reduction.write}.get(anchor.primitive, elementwise.write)
    if target.is_cpu:
        return matmul_cpu.write
    return tensor_cores.write if tensor_cores.suits(problem_of(group, anchor), target) else matmul_gpu.write
