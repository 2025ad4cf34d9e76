"""Rewrites a call or a few statements, and keeps their comments and layout."""

from __future__ import annotations

import ast
import io
import itertools
import re
import tokenize
from collections.abc import Mapping
from typing import NamedTuple

from tapemagic.source.modules import Module

_BLANK = (tokenize.COMMENT, tokenize.NL, tokenize.NEWLINE, tokenize.ENDMARKER)


def reindented(statements: str, indent: str, unit: str | None = None) -> str:
    """The statements at another indentation. Strings that span lines keep their text.

    `unit` takes the place of each four spaces that indent the blocks inside them.
    """
    lines = statements.split("\n")
    first = next((each for each in lines if each.strip() and not each.lstrip().startswith("#")), "")
    margin = first[: len(first) - len(first.lstrip())]
    tree = Module("", ("if 1:\n" if margin else "\n") + statements).tree
    strings = (each for each in ast.walk(tree) if isinstance(each, ast.Constant | ast.JoinedStr))
    kept = {number - 1 for each in strings for number in range(each.lineno, each.end_lineno or 0)}

    def moved(line: str) -> str:
        inner = line.removeprefix(margin)
        return indent + re.sub("^(    )+", lambda found: (unit or "    ") * (len(found[0]) // 4), inner)

    return "\n".join(
        moved(line) if line.strip() and line.startswith(margin) and at not in kept else line
        for at, line in enumerate(lines)
    )


class _Argument(NamedTuple):
    """Offsets into the call's text."""

    start: int
    value: int  # after its keyword
    end: int


def with_arguments(call: str, changes: Mapping[int | str, str | None]) -> str:
    """Sets, adds or, for None, drops the arguments at these positions and keywords."""
    given, closing = _arguments(call)
    kept: list[str] = []
    gaps: list[str] = []  # the comma, comment and line break before each
    end = start = min((each.start for each in given.values()), default=closing)
    for key, each in given.items():
        if (code := changes.get(key, call[each.value : each.end])) is not None:
            kept.append(call[each.start : each.value] + code)
            gaps.append(call[end : each.start] if gaps else "")
        end = each.end
    added = [
        f"{key}={code}" if isinstance(key, str) else code
        for key, code in changes.items()
        if code and key not in given
    ]
    if added and len(kept) == 1 and _is_bare_generator(kept[0]):
        kept = [f"({kept[0]})"]
    written = "".join(itertools.chain(*zip(gaps, kept, strict=True)))
    arguments = ", ".join(filter(None, [written, *added]))
    return call[:start] + arguments + call[end if arguments else closing :]


def _arguments(call: str) -> tuple[dict[int | str, _Argument], int]:
    """And where its closing bracket stands."""
    starts = [0, *itertools.accumulate(len(line) + 1 for line in call.split("\n"))]
    tokens = tokenize.generate_tokens(io.StringIO(call).readline)
    groups: list[list[tokenize.TokenInfo]] = []
    depth, in_lambda = 0, False
    for token in (each for each in tokens if each.type not in _BLANK):
        mark = token.string if token.type in (tokenize.OP, tokenize.NAME) else ""
        depth -= mark in (")", "]", "}")
        if depth == 0 and mark == "(":  # the last of these opens the arguments
            groups = [[]]
        elif depth == 1 and mark == "," and groups and not in_lambda:
            groups.append([])
        elif depth and groups:
            groups[-1].append(token)
            in_lambda = mark == "lambda" or (in_lambda and mark != ":") if depth == 1 else in_lambda
        depth += mark in ("(", "[", "{")

    def offset(position: tuple[int, int]) -> int:
        return starts[position[0] - 1] + position[1]

    found: dict[int | str, _Argument] = {}
    for at, group in enumerate(filter(None, groups)):
        is_named = len(group) > 2 and group[1].string == "="
        places = group[0].start, group[2 * is_named].start, group[-1].end
        found[group[0].string if is_named else at] = _Argument(*map(offset, places))
    return found, call.rindex(")")


def _is_bare_generator(code: str) -> bool:
    return isinstance(ast.parse(f"[\n{code}\n]", mode="eval").body, ast.ListComp)
