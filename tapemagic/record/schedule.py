"""Which steps get which detail even when nothing looks wrong. Steps count from 1."""

from __future__ import annotations

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Schedule:
    """It holds each power of two, so its last step lies in the second half of any run."""

    first: int = 0  # it holds all of these
    also: tuple[int, ...] = ()
    strides: tuple[tuple[int, int], ...] = ()  # after this step, the multiples of that; the latest first

    def __contains__(self, step: int) -> bool:
        if step <= self.first or step.bit_count() == 1 or step in self.also:
            return True
        for start, stride in self.strides:
            if step > start:
                return step % stride == 0
        return False


CLOSE_LOOKS = Schedule(first=4, also=(6, 12, 24, 48))  # a step is measured op by op
COPY_RUNS = replace(CLOSE_LOOKS, strides=((2_048, 128), (1_024, 64), (0, 32)))  # a compiled run is repeated
UPDATES = Schedule()  # a write is compared with what it replaced
NAMES = Schedule(first=16, strides=((256, 32), (0, 8)))  # a compiled step's names are looked up again
