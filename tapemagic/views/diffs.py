"""A finding's edits as the lines of a diff."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby, zip_longest
from typing import Literal

from tapemagic.report import Edit, Finding, Safety

SAFETY_WORDS: dict[Safety, str] = {
    "exact": "exact: the values stay the same",
    "review": "review: this changes what is computed",
}

_CONTEXT = 2


@dataclass(frozen=True)
class DiffLine:
    """A removed line has its present number, and any other the one that it has after the fix."""

    sign: Literal["-", "+", " ", "…"]  # "…" stands for unchanged lines that are left out
    number: int | None
    text: str


_GAP = DiffLine("…", None, "")


@dataclass(frozen=True)
class Patch:
    """What a fix changes in one cell or file."""

    place: str
    elsewhere: bool  # so the reader needs to be told the place
    lines: tuple[DiffLine, ...]


def patches(finding: Finding) -> list[Patch]:
    grouped = groupby(_in_order(finding), lambda edit: (edit.cell, edit.file))
    homes = [(home, list(edits)) for home, edits in grouped]
    found = []
    for (cell, file), edits in homes:
        elsewhere = len(homes) > 1 or (cell, file) != (finding.location.cell, finding.location.file)
        found.append(Patch(_place(edits[0]), elsewhere, tuple(_lines(edits))))
    return found


def to_copy(finding: Finding) -> str:
    """The diff with its indentation and no line numbers in the way, to paste from."""
    lines = []
    for edit in _in_order(finding):
        lines.append(f"@@ {_place(edit)}, line {edit.line} @@")
        lines += [line.sign + line.text for line in _hunk(edit, 0)]
    return "\n".join(lines)


def _in_order(finding: Finding) -> list[Edit]:
    return sorted(finding.edits, key=lambda edit: (edit.file or "", edit.cell or 0, edit.line))


def _place(edit: Edit) -> str:
    return f"cell {edit.cell}" if edit.cell is not None else edit.file or "this code"


def _lines(edits: list[Edit]) -> Iterator[DiffLine]:
    """With their indentation and their neighbours, which are all that tells where a moved line goes."""
    shift, shown = 0, 0  # `shown` is the last line so far, by its present number
    for edit, following in zip_longest(edits, edits[1:]):
        has_above = edit.above is not None and edit.line - 1 > shown
        if shown and edit.line - has_above > shown + 1:
            yield _GAP
        if has_above:
            yield DiffLine(" ", edit.line - 1 + shift, edit.above or "")
        yield from _hunk(edit, shift)
        shift += len(new_lines(edit)) - len(old_lines(edit))
        shown = edit.line + len(old_lines(edit)) - 1
        if edit.below is not None and (following is None or following.line > shown + 1):
            shown += 1
            yield DiffLine(" ", shown + shift, edit.below)


def _hunk(edit: Edit, shift: int) -> Iterator[DiffLine]:
    old, new = old_lines(edit), new_lines(edit)
    for kind, start, end, first, last in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        sign: Literal[" ", "+"] = " " if kind == "equal" else "+"
        after = [DiffLine(sign, edit.line + shift + index, new[index]) for index in range(first, last)]
        if kind != "equal":
            yield from (DiffLine("-", edit.line + index, old[index]) for index in range(start, end))
        elif len(after) > 2 * _CONTEXT + 1:
            after[_CONTEXT:-_CONTEXT] = [_GAP]
        yield from after


def old_lines(edit: Edit) -> list[str]:
    return split(edit.old)


def new_lines(edit: Edit) -> list[str]:
    return split(edit.new) if edit.new else []


def split(text: str) -> list[str]:
    # Unlike `splitlines`, an editor ends no line at a form feed or at U+2028.
    return re.split(r"\r\n?|\n", text.removesuffix("\r"))
