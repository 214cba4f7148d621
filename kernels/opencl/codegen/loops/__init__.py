"""Writes the loops of each kind of kernel, which it chooses by the kind of device and the shapes."""

from collections.abc import Callable
from functools import lru_cache

from kernels.opencl.codegen.group import FusionGroup, anchor_of
from kernels.opencl.codegen.loops import elementwise, matmul_cpu, matmul_gpu, reduction, scatter, tensor_cores
from kernels.opencl.codegen.loops.matmul import ScheduledMatmul
from kernels.opencl.codegen.loops.tiling import matmul_shape
from kernels.opencl.codegen.target import KernelCode, Target
from kernels.primitives.nodes import Matmul, Put, Reduce
from kernels.runtime.execution import bytes_of, flops_of


@lru_cache(maxsize=4096)
def write(group: FusionGroup, target: Target) -> KernelCode:
    """Writes the kernel for a group."""
    flops, moved = counts(group)
    return _schedule_for(group, target)(group, target)._replace(flops=flops, bytes=moved)


def counts(group: FusionGroup) -> tuple[int, int]:
    """Counts a group's operations, and its bytes of memory traffic."""
    reads = [k for k, node in enumerate(group) if node.is_input]
    computed = [k for k, node in enumerate(group) if not (node.is_input or node.primitive.is_alias)]
    flops = flops_of(group, computed)
    if isinstance(group[-1].primitive, ScheduledMatmul):
        flops //= group[-1].primitive.splits  # Each partial sum takes only its share of the terms.
    return flops, bytes_of(group, reads, computed, [len(group) - 1])


def _schedule_for(group: FusionGroup, target: Target) -> Callable[[FusionGroup, Target], KernelCode]:
    anchor = group[anchor_of(group)]
    match anchor.primitive:
        case Put():
            return scatter.write
        case Reduce():
            return reduction.write
        case Matmul() if target.is_cpu:
            return matmul_cpu.write
        case Matmul() if tensor_cores.suits(matmul_shape(group, anchor), target):
            return tensor_cores.write
        case Matmul():
            return matmul_gpu.write
    return elementwise.write
