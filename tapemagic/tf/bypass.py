"""Lets one thread's ops go round the hooks. Even a wrapper that only passes a call on has its cost."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from operator import attrgetter
from typing import Any, cast


class _Fork(threading.local):
    """Calls this thread's choice. It is made of built-in objects, so that to choose runs no Python."""

    __call__ = property(attrgetter("chosen"))

    def __init__(self, hooked: Callable[..., Any]) -> None:
        functools.update_wrapper(self, hooked)  # this runs once on each thread
        self.chosen = hooked


class Bypass:
    def __init__(self) -> None:
        self._forks: list[tuple[_Fork, Callable[..., Any], Callable[..., Any]]] = []

    def fork(self, real: Callable[..., Any], hooked: Callable[..., Any]) -> Callable[..., Any]:
        fork = _Fork(hooked)
        self._forks.append((fork, real, hooked))
        return cast(Callable[..., Any], fork)

    def open(self) -> None:
        for fork, real, _ in self._forks:
            fork.chosen = real

    def close(self) -> None:
        for fork, _, hooked in self._forks:
            fork.chosen = hooked
