"""Reads an op's signature from its ODS definition."""

from ir.dialects.signatures import Signature
from ir.ods.ops import op_spec
from ir.ods.records import RecordIndex, op_name
from ir.tablegen.records import Record


def defined_signature(record: Record) -> Signature | None:
    """Returns the signature of the op that a record defines, if it defines one."""
    return Signature.of(op_spec(record, RecordIndex())) if op_name(record) else None
