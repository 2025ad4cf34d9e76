"""What one eager gradient call has learned of each structure of ops, so that later steps need not."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tapemagic.record.history.values import Value
from tapemagic.tf import ops
from tapemagic.trace import Trace

_CACHED_NODES = 100_000

Blocked = Mapping[Value, tuple[int, ...]]  # the inputs of each op that its backward step gave nothing


class BuiltTrace(NamedTuple):
    trace: Trace
    positions: list[int]  # of the step's values among the trace's nodes


@dataclass(eq=False)
class Structure:
    key: int
    outcomes: dict[object, BuiltTrace] = field(default_factory=dict)
    # By position among a step's values; None until a whole backward pass has had a close look.
    tame_blocked: dict[int, tuple[int, ...]] | None = None

    def learn_blocked(self, values: Sequence[Value], blocked: Blocked) -> None:
        self.tame_blocked = {
            at: blocked[each] for at, each in enumerate(values) if each in blocked and each.op in ops.TAME
        }

    def all_blocked(self, values: Sequence[Value], seen: Blocked) -> Blocked:
        """Most steps do not watch the tame ops, which block the same inputs every time."""
        return {**{values[at]: inputs for at, inputs in (self.tame_blocked or {}).items()}, **seen}


class Structures:
    def __init__(self) -> None:
        self._by_key: dict[int, Structure] = {}
        self._nodes = 0

    def of(self, key: int) -> Structure:
        return self._by_key.get(key) or Structure(key)

    def keep(self, structure: Structure, outcome: object, known: BuiltTrace) -> None:
        if self._nodes > _CACHED_NODES:
            self._by_key.clear()
            structure.outcomes.clear()
            self._nodes = 0
        self._by_key[structure.key] = structure
        structure.outcomes[outcome] = known
        self._nodes += len(known.positions) + 50
