"""No edit is better than a wrong one."""

from __future__ import annotations

from typing import TypeVar

Value = TypeVar("Value")


class Unsafe(Exception):
    """The edit cannot be shown to be right. Its message tells the user why there is none."""


def need(value: Value | None, otherwise: str = "") -> Value:
    """The value, unless it is None, False or empty."""
    if not value:
        raise Unsafe(otherwise)
    return value
