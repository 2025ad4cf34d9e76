"""Small parts of sentences. In all of them, `backticks` mark code."""

import itertools
from collections.abc import Sequence


def quoted(text: str | None, otherwise: str) -> str:
    return f"`{text}`" if text else otherwise


def listed(names: Sequence[str], room: int = 40) -> str:
    """As many names as fit in `room` characters, and at least one."""
    count = sum(length <= room for length in itertools.accumulate(len(name) + 4 for name in names))
    shown = names[: max(count, 1)]
    rest = f" and {len(names) - len(shown)} more" if len(shown) < len(names) else ""
    return ", ".join(f"`{name}`" for name in shown) + rest
