"""Holds what the lowerings of all vector ops share."""

from functools import partial

from ir.core import Op
from kernels.definitions.registry import lowers, refuse
from kernels.definitions.unread_attributes import ignore_attributes
from kernels.primitives.dtypes import Unsupported


def refuse_scalable(op: Op) -> None:
    for value in (*op.operands, *op.results):
        if value.type.container == "vector" and not value.type.is_static:
            raise Unsupported(f"the length of {value.type} depends on the hardware")


lowers_fixed_length = partial(lowers, precondition=refuse_scalable)

refuse("vector.vscale vector.scalable.extract vector.scalable.insert", "a scalable length depends on the hardware")
refuse("vector.matrix_multiply vector.flat_transpose", "the layout of its matrices depends on an option of LLVM")
ignore_attributes("vector.load vector.store", "alignment nontemporal")
ignore_attributes("vector.maskedload vector.maskedstore vector.expandload vector.compressstore", "alignment")
ignore_attributes("vector.gather vector.scatter", "alignment")
