"""Refuses the formats that we do not read, each with a command that converts it."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from ir.protos.schema import VARINT
from ir.protos.xla import XLA
from ir.text.buffers import Buffer, is_binary
from ir.text.source import InputError, Problem

FROM_EVENTS = (
    'python -c "import sys, tensorflow as tf; events = tf.compat.v1.train.summary_iterator(sys.argv[1]); '
    "graphs = [event.graph_def for event in events if event.graph_def] or sys.exit('it holds no graph'); "
    "open('out.pb', 'wb').write(graphs[-1])\" FILE"
)
_FROM_HLO_PROTO = (
    'python -c "import sys; from jaxlib import _jax, xla_client; '
    "module = xla_client.XlaComputation(open(sys.argv[1], 'rb').read()[{start}:{end}]); "
    'print(_jax.mlir.xla_computation_to_mlir_module(module))" FILE > out.mlir'
)
# Where a GraphDef's node has its inputs, an HloModuleProto has computations, whose instructions have opcodes.
_HLO_PROTO = re.compile(
    rb"""(?P<snapshot> \x0a%(length)b )?? (?P<proto> \x0a%(length)b )??
    \x0a%(name)b (?: \x12%(name)b )?
    \x1a%(length)b (?: \x0a%(name)b )?
    \x12%(length)b \x0a%(name)b \x12%(length)b [A-Za-z_]
    """
    % {b"length": VARINT, b"name": VARINT + rb"[^\x00-\x1f]*+"},
    re.VERBOSE,
)


def refusal(title: str, command: str) -> Callable[[Buffer, str, bool], NoReturn]:
    """Returns a reader that only raises an error."""

    def refuse(data: Buffer, name: str, recover: bool) -> NoReturn:
        raise InputError(Problem(f"this is {title}, which IR Explorer does not read; convert it with: {command}", name))

    return refuse


def is_hlo_proto(data: Buffer) -> bool:
    """Says whether the bytes are an HloModuleProto: alone, in an HloProto, or in an HloSnapshot."""
    return is_binary(data) and bool(_HLO_PROTO.match(data))


def refuse_hlo_proto(data: Buffer, name: str, recover: bool) -> NoReturn:
    """Gives a command that cuts the HloModuleProto out of its wrappers, as JAX reads only that."""
    found = _HLO_PROTO.match(data)
    assert found
    wrappers = [wrapper for wrapper in found.group("snapshot", "proto") if wrapper]
    module = data
    with suppress(ValueError):  # The converter will say what is damaged.
        for _ in wrappers:
            module = XLA.parse("HloWrapper", module).content
    start = sum(map(len, wrappers))
    refusal("an HLO proto", _FROM_HLO_PROTO.format(start=start, end=start + len(module)))(data, name, recover)
