"""Measures one eager backward pass, op by op."""

from __future__ import annotations

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from tapemagic.record.backward import blocked_inputs
from tapemagic.record.history.values import Value
from tapemagic.tf import internals, measure, ops
from tapemagic.tf.internals import EagerTensor
from tapemagic.trace import Spread

_FAINT = 1e-5  # an op that passes on less than this share may be where the gradient dies


class EagerPass:
    def __init__(self, values: Sequence[Value], thorough: bool, on_host: bool) -> None:
        self.thorough = thorough
        self.unwatched = frozenset[str]() if thorough else ops.TAME
        self.blocked: dict[Value, tuple[int, ...]] = {}
        self.backflow: dict[Value, tuple[float, list[float | None]]] = {}
        self.spreads: dict[Value, Spread] = {}
        self._values = values
        self._has_failed = False
        self._norms: dict[int, Any] = {}  # by the id of a tensor; on a device they are pending
        self._on_host = on_host
        self._measure = measure.norm if on_host else functools.partial(measure.start_norm, may_hold=False)
        # On a device the norms are known only afterwards, so the values that they may call for are kept.
        # So are shared reads, whose own tensor may have gone into an op that the tape drops at once.
        self._kept = [
            each.tensor() for each in values if not on_host or (each.detail and each.kind == "read")
        ]
        self._unread: list[tuple[list[Value], list[Any], list[Any]]] = []
        # An op's results, by the id of its attributes. A list for each op would bring on full collections.
        self._first: dict[int, Value] = {}
        self._further: dict[int, list[Value]] = defaultdict(list)
        self._is_indexed = False
        self._index([each for each in values if each.op not in self.unwatched])

    def forward_op(self, attrs: object) -> Value | None:
        self._index_all()
        return self._first.get(id(attrs))

    def observe(
        self, attrs: object, received: Sequence[Any], passed: Sequence[Any], skipped: Sequence[int]
    ) -> None:
        first = self._first.get(id(attrs))
        if first is None:
            return
        for gradient in passed:
            if gradient is None:
                if blocked := blocked_inputs(passed, skipped):
                    self.blocked.update(dict.fromkeys(self._outputs(first, attrs), blocked))
                break
        outputs = self._outputs(first, attrs)
        if self._on_host:
            self._take(outputs, map(self._norm, received), [self._norm(each) for each in passed])
        else:
            self._unread.append((outputs, list(map(self._norm, received)), list(map(self._norm, passed))))

    def finish(self, others: Sequence[Any]) -> list[Any]:
        """Fetches the pass's numbers, and in the same trip the `others` that were started."""
        waiting = [each for _, received, passed in self._unread for each in (*received, *passed)]
        numbers = iter(measure.fetch([*waiting, *others]))
        for outputs, *both in self._unread:
            self._take(outputs, *(list(itertools.islice(numbers, len(each))) for each in both))
        return list(numbers)

    def look_at_values(self) -> None:
        """Measures the forward values that are still alive. The tape frees them as it goes."""
        if not self._has_failed:
            self._has_failed = True
            self._index_all()
            self.unwatched = frozenset()
            self._look_at(self._values)

    def _index_all(self) -> None:
        if not self._is_indexed:
            self._is_indexed = True
            self._index([each for each in self._values if each.op in self.unwatched])

    def _index(self, values: Sequence[Value]) -> None:
        for value in values:
            if value.attrs is not None and self._first.setdefault(id(value.attrs), value) is not value:
                self._further[id(value.attrs)].append(value)

    def _outputs(self, first: Value, attrs: object) -> list[Value]:
        return [first, *self._further.get(id(attrs), ())]

    def _norm(self, gradient: Any) -> Any:
        """What one op passes on, the next receives, and a sum passes the same tensor to both sides."""
        if type(gradient) is not EagerTensor:
            return self._measure(gradient)
        key = internals.tensor_id(gradient)
        if key not in self._norms:
            self._norms[key] = self._measure(gradient)
        return self._norms[key]

    def _take(
        self, outputs: list[Value], received: Iterable[float | None], passed: list[float | None]
    ) -> None:
        if not all(each is None or math.isfinite(each) for each in passed):
            self.look_at_values()
        elif not (self.thorough or self._has_failed):
            return
        if sizes := [size for size in received if size is not None]:
            size = math.hypot(*sizes)
            self.backflow.update(dict.fromkeys(outputs, (size, passed)))
            if any(each is not None and each <= _FAINT * size for each in passed):
                self._look_at((*outputs, *outputs[0].inputs))

    def _look_at(self, values: Sequence[Value]) -> None:
        unknown = [value for value in values if value not in self.spreads]
        found = measure.fetch([value.spread or measure.start_spread(value.tensor()) for value in unknown])
        self.spreads.update((value, spread) for value, spread in zip(unknown, found, strict=True) if spread)
