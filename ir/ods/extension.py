"""Adds what a user's ODS says to the definitions of ops."""

from collections.abc import Iterable
from dataclasses import replace

from ir.dialects.registry import OpDefinition, lookup, with_spec
from ir.dialects.specs import OpSpec
from ir.ods.ops import op_spec
from ir.ods.records import RecordIndex
from ir.tablegen.records import Record


class OdsDialect:
    """Extends each op that is not built in with its spec. It evaluates only the ops asked about."""

    def __init__(self, records: Iterable[Record]) -> None:
        self.index = RecordIndex(records)
        self._specs: dict[str, OpSpec] = {}

    def __call__(self, definition: OpDefinition) -> OpDefinition:
        if definition.name not in self.index.ops or lookup(definition.name).signature:
            return definition
        spec = self.spec(definition.name)
        return with_spec(replace(definition, parser=None) if spec.format else definition, spec)

    def spec(self, name: str) -> OpSpec:
        if name not in self._specs:
            record = self.index.ops[name]
            try:
                self._specs[name] = op_spec(record, self.index)
            except RecursionError:
                raise record.place.error("this definition refers to itself without end") from None
        return self._specs[name]
