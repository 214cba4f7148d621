"""Reads meshes of devices, and the attributes of Shardy and StableHLO that name their axes."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ir.core import Op
from ir.text.terms import STRING, SYMBOL, TermScanner, unquote

MAX_DEVICES = 4096
_AXIS = re.compile(rf"({STRING})\s*(?:,\s*size\s*)?=\s*(\d+)")
_DEVICE_IDS = re.compile(r"device_ids\s*=\s*(?:dense<)?\[([\d\s,]*)\]")
_MESH_NAME = re.compile(SYMBOL)


class Mesh(NamedTuple):
    axes: list[str]
    devices: NDArray[Any]  # This holds the id of the device at each position.

    def groups(self, axes: Sequence[str]) -> list[list[int]]:
        """Gives the devices that differ only along `axes`, with the first of those axes varying slowest."""
        if unknown := [axis for axis in axes if axis not in self.axes]:
            raise ValueError(f"its mesh has no axis {unknown[0]!r}")
        positions = [self.axes.index(axis) for axis in axes]
        size = math.prod(self.devices.shape[position] for position in positions)
        return np.moveaxis(self.devices, positions, range(-len(positions), 0)).reshape(-1, size).tolist()


class Sharding(NamedTuple):
    mesh: Mesh
    dimensions: list[list[str]]  # These axes split each dimension of a tensor, from major to minor.
    is_unreduced: bool


def find_mesh(text: str, user: Op) -> Mesh:
    """Reads a mesh that is written in place, or named by a symbol of a module around `user`."""
    if _MESH_NAME.fullmatch(text):
        name = unquote(text[1:])
        meshes = (op for holder in user.ancestors() for op in holder.children() if "mesh" in op.attributes)
        declaration = next((op for op in meshes if op.get("sym_name") == name), None)
        if declaration is None:
            raise ValueError(f"the module has no mesh {text}")
        text = declaration.attributes["mesh"].text
    sizes = {unquote(name): int(size) for name, size in _AXIS.findall(text)}
    count = math.prod(sizes.values())
    if not 0 < count <= MAX_DEVICES:
        raise ValueError(f"its mesh has {count:,} devices, and we simulate from 1 to {MAX_DEVICES:,}")
    listed = _DEVICE_IDS.search(text) if sizes else None
    ids = [int(number) for number in listed[1].split(",")] if listed else list(range(count))
    if sorted(ids) != list(range(count)):
        raise ValueError(f"the device ids of its mesh are not the numbers below {count}")
    return Mesh(list(sizes), np.reshape(ids, list(sizes.values())))


def axis_names(text: str) -> list[str]:
    return [unquote(name) for name in re.findall(STRING, text)]


def mesh_groups(op: Op) -> list[list[int]]:
    """Reads a collective's `replica_groups` that are a `#stablehlo.replica_group_mesh_axes`."""
    fields = TermScanner.over(op.attributes["replica_groups"].text.partition("<")[2]).entries(">")
    mesh, references = find_mesh(fields["mesh"], op), op.get("replica_groups")["axes"]
    if not all(isinstance(reference, dict) and list(reference) == ["name"] for reference in references):
        raise ValueError("we can only group devices by whole axes, given by name")
    return mesh.groups([reference["name"] for reference in references])


def shardings(op: Op, attribute: str) -> list[Sharding]:
    """Reads a `#sdy.sharding_per_value`."""
    scanner = TermScanner.over(op.attributes[attribute].text.partition("<")[2])
    scanner.expect("[")
    found = []
    for _ in scanner.items("]"):
        scanner.expect("<")
        mesh = find_mesh(scanner.term(), op)
        scanner.expect(",")
        dimensions = [axis_names(axes) for axes in re.findall(rf"\{{(?:{STRING}|[^}}\"])*+\}}", scanner.term())]
        scanner.take(",")
        found.append(Sharding(mesh, dimensions, "unreduced" in scanner.entries(">")))
    return found
