"""Tells which gradients an eager tensor was made from."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tapemagic.record.history.values import Value
from tapemagic.record.state import State
from tapemagic.tf import internals
from tapemagic.trace import Line
from tapemagic.trace.updates import Discarded, Gradient

STEPS = frozenset({"Add", "AddV2", "Sub"})  # the ops that make a new weight of the old one
_NEAR = 400  # values are searched for the gradients behind one write
_FAR = 20_000
_KEPT_CALLS = 64


class GradientOrigins:
    """Knows the latest results of each gradient call."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._results: dict[object, dict[Value, frozenset[Gradient]]] = {}
        self._held: dict[int, Any] = {}
        self._wanted: set[int] = set()

    def add(self, call: object, results: Iterable[tuple[Any, frozenset[Gradient]]]) -> None:
        found = {}
        for tensor, gradients in results:
            if gradients and (value := self.value_of(tensor)):
                found[value] = gradients
            for each in gradients if self._wanted or self._held else ():
                self._held.pop(each.source, None)
                if each.source in self._wanted:
                    self._wanted.remove(each.source)
                    self._held[each.source] = tensor
        self._results.pop(call, None)
        self._results[call] = found
        if len(self._results) > _KEPT_CALLS:
            del self._results[next(iter(self._results))]

    def value_of(self, tensor: Any) -> Value | None:
        tensor = tensor if type(tensor) is internals.EagerTensor else getattr(tensor, "values", None)
        return self._state.provenance.values.get(id(tensor))

    def is_gradient_of(self, tensor: Any, source: int) -> bool:
        return any(each.source == source for each in self._exactly(self.value_of(tensor)))

    def behind(self, values: Iterable[Value | None]) -> frozenset[Gradient]:
        pending = deque(each for each in values if each)
        seen, found = set(pending), set[Gradient]()
        while pending and len(seen) < _NEAR:
            value = pending.popleft()
            if gradients := self._exactly(value):
                found |= gradients
            elif value.kind != "gradient":
                # A norm scales the step, and is not the gradient on its way.
                inputs = [each for each in value.inputs if value.shape != () or not each.shape]
                pending += [each for each in inputs if each not in seen]
                seen.update(inputs)
        return frozenset(found)

    def take(self, source: int) -> Any:
        """The source's latest gradient. Where that is gone, the next one is kept until it is taken."""
        if source in self._held:
            return self._held.pop(source)
        for results in reversed(list(self._results.values())):
            for value, gradients in results.items():
                if any(each.source == source for each in gradients) and value.tensor() is not None:
                    return value.tensor()
        self._wanted.add(source)
        return None

    def discarded(
        self, call: Line, sources: Mapping[Value, int], targets: Sequence[Value]
    ) -> Iterator[Discarded]:
        """As a gradient call runs again, finds new weights from its last results that came to nothing."""
        sites = list(self._state.sites.all.values())
        ends = [each for site in sites for each in (site.last, *site.exits) if each is not None]
        for value in (site.last for site in sites if site.line):
            if value is None or value.op not in STEPS or not (value.site and value.site.line):
                continue
            variables = [_variable_read(each) for each in value.inputs]
            own = {Gradient(call, sources[each]) for each in variables if each and each in sources}
            made_from = own and own & self.behind(value.inputs)
            if made_from and not _is_used(value, [*ends, *targets]):
                yield Discarded(next(iter(made_from)), value.site.line)

    def clear(self) -> None:
        for each in (self._results, self._held, self._wanted):
            each.clear()

    def _exactly(self, value: Value | None) -> frozenset[Gradient]:
        return next((each[value] for each in list(self._results.values()) if value in each), frozenset())


def _variable_read(value: Value) -> Value | None:
    while value.op == "Identity" and value.inputs:
        value = value.inputs[0]
    return value.inputs[0] if value.kind == "read" and value.inputs else None


def _is_used(value: Value, ends: Sequence[Value]) -> bool:
    pending = [each for each in ends if each.clock > value.clock]
    seen = set(pending)
    while pending and len(seen) < _FAR:
        inputs = pending.pop().inputs
        if value in inputs:
            return True
        pending += [each for each in inputs if each.clock > value.clock and each not in seen]
        seen.update(inputs)
    return bool(pending)
