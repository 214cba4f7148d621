"""The loops of each kind of kernel, chosen by the kind of device and the shapes."""

from functools import lru_cache

from kernels.opencl.code.group import Group, anchor_of
from kernels.opencl.code.loops import elementwise, matmul_cpu, matmul_gpu, reduction, scatter
from kernels.opencl.code.target import Code, Target


@lru_cache(maxsize=4096)
def write(group: Group, target: Target) -> Code:
    by_anchor = {"matmul": matmul_cpu if target.is_cpu else matmul_gpu, "put": scatter, "reduce": reduction}
    return by_anchor.get(group[anchor_of(group)].primitive, elementwise).write(group, target)
