"""Declares what the code generator knows of a device, and the code that it gives for one kernel."""

from typing import NamedTuple

from kernels.primitives.dtypes import Shape


class Target(NamedTuple):
    is_cpu: bool
    lanes: int  # A vector has so many floats.
    units: int  # It has so many cores or multiprocessors.
    has_float64: bool = True
    tensor_cores: str = ""  # If the device has them, this OpenCL C defines the macros of `loops.tensor_cores`.
    largest_group: int = 1024  # A work group may have so many work items. It is a power of two.
    local_bytes: int = 32 << 10
    most_buffers: int = 128  # One kernel can take so many as arguments.
    is_inlined: bool = False  # The code goes into a nest or a team, so no driver will vectorize across its work items.

    @property
    def registers(self) -> int:
        """Counts a CPU's vector registers. AVX-512 and NEON have 32, and AVX2 16."""
        return 16 if self.lanes == 8 else 32


class KernelCode(NamedTuple):
    attributes: str
    source: str  # It starts at the opening parenthesis of the parameters.
    work_items: Shape
    work_group: Shape | None
    flops: int = 0
    bytes: int = 0
    functions: str = ""  # The kernel calls these. An `@` in their names stands for the kernel's, to keep them apart.

    def text(self, name: str) -> str:
        return f"{self.functions}{self.attributes}kernel void @{self.source}".replace("@", name)
