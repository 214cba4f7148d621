"""Describes the kernels that a notebook's cells can run in."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class KernelChoice:
    title: str
    kernel: str = ""  # This names its kernel spec. With none, it is this app's own Python.
    server: str = ""  # This is the address of the Jupyter server that has it.
    token: str = field(default="", repr=False)


OWN = KernelChoice("This app's Python")


def installed() -> list[KernelChoice]:
    from jupyter_client.kernelspec import KernelSpecManager

    specs = KernelSpecManager(ensure_native_kernel=False).get_all_specs()
    return [KernelChoice(f"{found['spec']['display_name']} [{name}]", name) for name, found in specs.items()]
