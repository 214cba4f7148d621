"""What the generator knows of a device, and what it gives for it."""

from typing import NamedTuple

from kernels.primitives.tensor import Shape


class Target(NamedTuple):
    is_cpu: bool
    lanes: int  # floats in a vector
    units: int  # cores or multiprocessors
    has_float64: bool = True
    tensor_cores: str = ""  # OpenCL C that defines the macros of `loops.tensor_cores`, if the device has them
    largest_group: int = 1024  # work items, as a power of two
    local_bytes: int = 32 << 10
    most_buffers: int = 128  # that one kernel can take as arguments

    @property
    def registers(self) -> int:
        """Of a CPU: AVX-512 and NEON have 32, and AVX2 16."""
        return 16 if self.lanes == 8 else 32


class Code(NamedTuple):
    attributes: str
    source: str  # from the kernel's opening parenthesis on
    work_items: Shape
    group: Shape | None
    flops: int = 0
    bytes: int = 0

    def text(self, name: str) -> str:
        return f"{self.attributes}kernel void {name}{self.source}"
