"""Lets one thread's ops go round the hooks. Even a wrapper that only passes a call on has its cost."""

from __future__ import annotations

import threading
from collections.abc import Callable
from operator import attrgetter
from types import SimpleNamespace
from typing import Any


class _Choice(threading.local):
    def __init__(self, functions: SimpleNamespace) -> None:
        self.functions = functions


class Bypass:
    """It only saves time: each hook must do nothing wherever the bypass is opened."""

    def __init__(self) -> None:
        self._hooked, self._real = SimpleNamespace(), SimpleNamespace()
        self._choice = _Choice(self._hooked)

    def fork(self, real: Callable[..., Any], hooked: Callable[..., Any]) -> Callable[..., Any]:
        """Calls one of the two. It is made of built-in objects, so that the choice runs no Python."""
        name = f"function_{len(vars(self._real))}"
        setattr(self._real, name, real)
        setattr(self._hooked, name, hooked)
        members = {"choice": self._choice, "__call__": property(attrgetter(f"choice.functions.{name}"))}
        fork: Callable[..., Any] = type("Fork", (), members)()
        return fork

    def open(self) -> None:
        self._choice.functions = self._real

    def close(self) -> None:
        self._choice.functions = self._hooked
