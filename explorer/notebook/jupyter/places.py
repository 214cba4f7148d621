"""Where a notebook's cells can run."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Place:
    title: str
    kernel: str = ""  # the name of its kernel spec; none is this app's own Python
    server: str = ""  # the address of the Jupyter server that has it
    token: str = field(default="", repr=False)


OWN = Place("This app's Python")


def installed() -> list[Place]:
    from jupyter_client.kernelspec import KernelSpecManager

    specs = KernelSpecManager(ensure_native_kernel=False).get_all_specs()
    return [Place(f"{found['spec']['display_name']} [{name}]", name) for name, found in specs.items()]
