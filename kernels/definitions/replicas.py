"""Replicas are simulated on the one device. This module tracks how many there are where an op is lowered."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from kernels.definitions.values import Replicated, TracedValue
from kernels.primitives.tensor import Tensor


@dataclass
class Replicas:
    """Replicas are the simulated devices. Inside a manual computation, each is one partition of a mesh."""

    count: int = 1
    is_mesh: bool = False

    def copies_of(self, traced: TracedValue) -> list[Tensor]:
        """Returns the tensor that each replica holds for a value."""
        return list(traced.copies) if isinstance(traced, Replicated) else [traced] * self.count

    @contextmanager
    def as_mesh(self, size: int) -> Iterator[None]:
        """Simulates the devices of a mesh for the length of a `with` block."""
        outer = self.count, self.is_mesh
        self.count, self.is_mesh = size, True
        try:
            yield
        finally:
            self.count, self.is_mesh = outer
