"""The loops of each kind of kernel, chosen by the kind of device and the shapes."""

from functools import lru_cache

from kernels.execution import bytes_of, flops_of
from kernels.opencl.code.group import Group, anchor_of
from kernels.opencl.code.loops import elementwise, matmul_cpu, matmul_gpu, reduction, scatter
from kernels.opencl.code.target import Code, Target


@lru_cache(maxsize=4096)
def write(group: Group, target: Target) -> Code:
    by_anchor = {"matmul": matmul_cpu if target.is_cpu else matmul_gpu, "put": scatter, "reduce": reduction}
    code = by_anchor.get(group[anchor_of(group)].primitive, elementwise).write(group, target)
    reads = [k for k, node in enumerate(group) if node.primitive == "input"]
    computed = [k for k, node in enumerate(group) if node.primitive not in ("input", "reshape")]
    return code._replace(flops=flops_of(group, computed), bytes=bytes_of(group, reads, computed, [len(group) - 1]))
