"""The text that a kernel has for each of its cells."""

from __future__ import annotations

from functools import cache

from IPython.core.interactiveshell import InteractiveShell


def session_of(shell: InteractiveShell) -> int:
    """`shell.reset()` starts another, whose counts begin at 1 again."""
    return getattr(shell.history_manager, "session_number", 0)


def retyped(shell: InteractiveShell) -> dict[int, str]:
    """By execution count, the newer text of each cell whose fixed definitions have run by themselves."""
    return _retyped(shell, session_of(shell))


@cache
def _retyped(shell: InteractiveShell, session: int) -> dict[int, str]:
    return {}


def text_of(shell: InteractiveShell, count: int) -> str | None:
    # Unlike the list of inputs, `_i7` keeps to the counts after `%reset`.
    text = retyped(shell).get(count) or shell.user_ns.get(f"_i{count}")
    return text if isinstance(text, str) else None
