"""Where each living tensor came from. A value's history lives only as long as a tensor needs it."""

from __future__ import annotations

import itertools
import weakref
from collections import Counter, deque
from collections.abc import Iterable
from types import MethodType
from typing import Any, Literal

import tensorflow as tf

from tapemagic.record import internals
from tapemagic.record.internals import Tensor
from tapemagic.record.sites import Site
from tapemagic.trace import Kind, Line, Spread, Timing

# Outside a tape, a value's history is kept for at least this many values.
MEMORY = 20_000
_SWEEP_EVERY = 10_000
OP_LIMIT = 1_000_000
_NOT_OPS = ("variable", "tensor", "constant", "read", "join")
RESOURCE: int = tf.resource.as_datatype_enum


class Tape:
    """One recording of a GradientTape. `reset` begins another."""

    def __init__(self, start: int, watches_variables: bool, previous: Tape | None) -> None:
        self.start = start
        self.end: int | None = None
        self.barrier = start  # what was written before this belongs to an earlier step
        self.watches_variables = watches_variables
        self.watches: dict[object, int] = {}
        self.writes: Counter[object] = Counter()  # by site and shape
        self.reset_from = previous.start if previous and not previous.spent_at else None
        self.spent_at: Line | None = None
        self.complete = True
        self.shared = False
        self.traced_at: tuple[str, int] | None = None  # the `with` line of a tape in a graph
        self.stands_for: tuple[Tape, ...] = ()  # py_function's own tape records for these

    def timing(self, tapes: tuple[Tape, ...], clock: int) -> Timing:
        if self in tapes or any(self in tape.stands_for for tape in tapes):
            return "recorded"
        if clock < self.start:
            return "before-reset" if self.reset_from is not None and clock > self.reset_from else "before"
        return "after" if self.end is not None and clock > self.end else "paused"


class Value:
    """The history of one tensor or one write."""

    __slots__ = (
        "attrs", "clock", "detail", "dtype", "inputs", "kind", "op", "ref", "scope", "shape", "site",
        "spread", "tapes",
    )  # fmt: skip

    def __init__(
        self,
        kind: Kind | Literal["call"],
        op: str,
        inputs: tuple[Value, ...],
        site: Site | None,
        tapes: tuple[Tape, ...],
        clock: int,
        scope: str = "",
    ) -> None:
        self.kind = kind
        self.op = op
        self.inputs = inputs
        self.site = site
        self.tapes = tapes
        self.clock = clock
        self.scope = scope
        self.shape: tuple[int, ...] | None = None
        self.dtype = 0
        self.ref: weakref.ref[Tensor] | None = None
        self.attrs: object = None  # the very object that the backward pass will show for this op
        self.spread: Spread | None = None
        # A variable: whether it is trainable. A call: its graph. A call's result or write: its position.
        # A constant: the id of the array that it was made from.
        self.detail: Any = None

    def tensor(self) -> Tensor | None:
        return self.ref() if self.ref is not None else None

    def typed_like(self, other: Value) -> Value:
        self.shape, self.dtype = other.shape, other.dtype
        return self


SCALAR = Value("constant", "", (), None, (), 0)
SCALAR.shape = ()


class Provenance:
    def __init__(self) -> None:
        self.values: dict[int, Value] = {}  # by the id of a living tensor
        self.writes: dict[Value, Value] = {}  # the last one to each variable
        self.tick = itertools.count(1).__next__
        self.next_sweep = _SWEEP_EVERY
        self.has_forgotten = False
        self._first_known_id = internals.next_tensor_id()
        self._marks: deque[tuple[int, int]] = deque()
        self._pop = self.values.pop

    def bind(self, tensor: Tensor, value: Value) -> Value:
        value.shape = internals.shape_of(tensor)
        value.dtype = internals.dtype_code(tensor)
        # A callback in Python would swallow an interrupt that fell on it. This one runs `pop(key, ref)`.
        key = id(tensor)
        on_death = MethodType(self._forget_variable if value.dtype == RESOURCE else self._pop, key)
        value.ref = weakref.ref(tensor, on_death)
        self.values[key] = value
        return value

    def of(self, tensor: Tensor) -> Value:
        """The history of an eager tensor, which may begin here."""
        value = self.values.get(id(tensor))
        if value is None:
            is_old = internals.tensor_id(tensor) < self._first_known_id
            value = self.bind(tensor, Value("tensor" if is_old else "constant", "", (), None, (), 0))
            if value.dtype == RESOURCE:
                value.kind = "variable"
                describe_variable(value)
        return value

    def sweep(self, roots: Iterable[Value], tapes: Iterable[Tape]) -> int:
        """Cuts off history that is old and on no pending tape. Returns how many ops are left."""
        now = self.tick()
        spans = [(tape.start - MEMORY, tape.end or now) for tape in tapes]
        seen = {*self.values.copy().values(), *self.writes.copy().values(), *roots}
        pending, dropped = list(seen), 0
        while pending:
            value = pending.pop()
            clock = value.clock
            if clock < now - MEMORY and not any(start <= clock <= end for start, end in spans):
                dropped += self._cut_off(value)
            for earlier in value.inputs:
                if earlier not in seen:
                    seen.add(earlier)
                    pending.append(earlier)
        self._marks.append((now, internals.next_tensor_id()))
        while self._marks[0][0] < now - MEMORY + _SWEEP_EVERY and len(self._marks) > 1:
            self._first_known_id = self._marks.popleft()[1]
        self.next_sweep = now + max(_SWEEP_EVERY, min(len(seen) - dropped, OP_LIMIT // 4))
        return sum(value.kind not in _NOT_OPS for value in seen)

    def _cut_off(self, value: Value) -> bool:
        if not value.inputs:
            return False
        self.has_forgotten = True
        value.inputs, value.tapes, value.attrs = (), (), None
        if value.kind not in ("write", "create"):
            value.kind = "tensor"
        if self.values.get(key := id(value.tensor())) is value:
            self.values.pop(key, None)
        return True

    def _forget_variable(self, key: int, _: object) -> None:
        if value := self.values.pop(key, None):
            self.writes.pop(value, None)

    def clear(self) -> None:
        self.values.clear()
        self.writes.clear()
        self._first_known_id = internals.next_tensor_id()


def describe_variable(value: Value) -> None:
    """Gives a handle's value the type of its variable. Iterators and tables stay resources."""
    variable = internals.variable_of(value.tensor())
    if variable is not None:
        value.shape = tuple(variable.shape) if variable.shape.rank is not None else None
        value.dtype = variable.dtype.as_datatype_enum
        value.detail = bool(variable.trainable)
