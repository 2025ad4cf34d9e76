"""Searches what the user's objects hold. Each caller says which of an object's parts may be looked at."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

Way = TypeVar("Way")  # how an object was reached, in the caller's terms
_MOST_OBJECTS = 20_000


class Search(Generic[Way]):
    """Meets each object once, the nearest first, and goes only as far as each question needs."""

    def __init__(
        self,
        roots: Iterable[tuple[object, Way]],
        inside: Callable[[Any, Way], Iterable[tuple[object, Way]]],
        depth: float = math.inf,
        most: float = _MOST_OBJECTS,
        depth_first: bool = False,
    ) -> None:
        self._inside, self._depth, self._most, self._depth_first = inside, depth, most, depth_first
        self._pending = deque([(iter(roots), 0)])
        self._found: dict[int, Way] = {}

    def __iter__(self) -> Iterator[tuple[Any, Way]]:
        """The objects that have not been met yet."""
        pending, found = self._pending, self._found
        add = pending.appendleft if self._depth_first else pending.append
        while pending and len(found) < self._most:
            siblings, depth = pending[0]
            if (step := next(siblings, None)) is None:
                pending.popleft()
            elif id(step[0]) not in found:
                found[id(step[0])] = step[1]
                if depth < self._depth:
                    add((iter(self._inside(*step)), depth + 1))
                yield step

    def find(self, wanted: object) -> Way | None:
        if id(wanted) in self._found:
            return self._found[id(wanted)]
        return next((way for each, way in self if each is wanted), None)
