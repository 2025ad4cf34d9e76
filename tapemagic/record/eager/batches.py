"""`fit` fetches each batch with three eager ops, which a tiny step would feel if they were recorded.

A batch's history serves to explain a lost source. So once an iterator of Keras's has fed a compiled step that
lost none, its later batches get no history.
"""

from __future__ import annotations

from tapemagic.record.internals import Tensor
from tapemagic.record.provenance import Provenance
from tapemagic.record.sites import IN_KERAS
from tapemagic.record.values import Value

_NEXT, _HAS_VALUE, _GET_VALUE = "IteratorGetNextAsOptional", "OptionalHasValue", "OptionalGetValue"
FETCHING = frozenset({_NEXT, _HAS_VALUE, _GET_VALUE})


class Batches:
    def __init__(self, provenance: Provenance) -> None:
        self._values = provenance.values
        self._iterator: Value | None = None

    def needs_no_record(self, op: str, operand: Tensor) -> bool:
        """For an op in FETCHING, outside a tape."""
        value = self._values.get(id(operand))
        if op == _NEXT:
            return value is not None and value is self._iterator
        return value is None or op == _HAS_VALUE

    def fed_whole_step(self, argument: Tensor) -> None:
        value = self._values.get(id(argument))
        if value and value.op == _GET_VALUE and value.site and value.site.through & IN_KERAS:
            reads = [read for each in value.inputs if each.op == _NEXT for read in each.inputs]
            self._iterator = next((each.inputs[0] for each in reads if each.inputs), None)
