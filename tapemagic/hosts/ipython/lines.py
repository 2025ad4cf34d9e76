"""Lines up the Python that IPython compiled with the cell as it was typed."""

from __future__ import annotations

from difflib import SequenceMatcher
from functools import lru_cache

from tapemagic.hosts.ipython.header import leading_blank_lines, read_header
from tapemagic.source.files import split_lines


@lru_cache(maxsize=256)
def editor_lines(python: str, typed: str) -> tuple[int, ...]:
    """For each line of `python`, which is all of `typed` or the body of its magics, the editor's line."""
    compiled, shown = _squeezed(python), _squeezed(typed)
    skipped = leading_blank_lines(typed)
    if len(compiled) == len(shown) - skipped:
        return tuple(range(skipped + 1, len(shown) + 1))
    # Magics above the body are gone, or a `!` line with continuations has shrunk to one.
    if compiled and "%%tapecheck" not in compiled[0]:
        body = read_header(typed).body
        skipped = len(split_lines(typed)) - len(split_lines(body)) + leading_blank_lines(body)
    shown = shown[skipped:]
    numbers: list[int] = []
    for _, start, end, first, last in SequenceMatcher(None, compiled, shown, autojunk=False).get_opcodes():
        numbers += [skipped + 1 + min(first + step, max(first, last - 1)) for step in range(end - start)]
    return tuple(numbers)


def timed_line(statement: str, typed: str) -> int | None:
    """The line of `typed` on which `%time` runs `statement`."""
    wanted = "".join(statement.split())
    for number, line in enumerate(_squeezed(typed), 1):
        if "%time" in line and line.endswith(wanted):
            return number
    return None


def _squeezed(text: str) -> list[str]:
    return ["".join(line.split()) for line in split_lines(text.rstrip())]
