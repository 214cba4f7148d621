"""Registers a directive only for those of IREE's dialects that define it so."""

from collections.abc import Callable, Sequence

from ir.mlir.declarative.custom_directives import CustomDirective, directive

_DIALECTS = ("util", "flow", "stream", "hal", "hal_inline", "hal_loader", "io_parameters", "vm", "vmvx")


def in_dialects(dialects: Sequence[str], *names: str) -> Callable[[CustomDirective], CustomDirective]:
    return directive(*(f"{dialect}.{name}" for dialect in dialects for name in names))


def shared(*names: str) -> Callable[[CustomDirective], CustomDirective]:
    """Registers a directive of the `util` dialect, which the others use too."""
    return in_dialects(_DIALECTS, *names)
