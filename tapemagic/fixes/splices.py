"""Changes to runs of characters, and the edits of whole lines that they add up to."""

from __future__ import annotations

import ast
import itertools
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tapemagic.fixes.refusal import Unsafe, need
from tapemagic.report import Edit
from tapemagic.source import names
from tapemagic.source.modules import Module, Modules

Position = tuple[int, int]  # a line's number, and a count of its characters


class Splice(NamedTuple):
    """Sorts in the order of the text."""

    filename: str
    start: Position
    end: Position
    first: int  # the lines that its edit covers; an insertion borrows its neighbour
    last: int
    order: tuple[int, ...]  # among insertions at one place
    text: str

    def shares_a_line(self, other: Splice) -> bool:
        return self.filename == other.filename and self.first <= other.last and other.first <= self.last


def spliced(module: Module, start: Position, end: Position, splices: Iterable[Splice]) -> str:
    """The text between two positions, with the splices made."""
    parts, ordered = [], sorted(splices)
    need(len({each[:-1] for each in ordered}) == len(ordered), "two parts of the edit would overlap")
    for splice in ordered:
        need(start <= splice.start, "two parts of the edit would overlap")
        parts += [_between(module, start, splice.start), splice.text]
        start = splice.end
    return "".join(parts) + _between(module, start, end)


def as_edits(splices: Iterable[Splice], modules: Modules) -> tuple[Edit, ...]:
    """Refuses splices that overlap, that leave a syntax error, or whose lines the editor shows otherwise."""
    edits: list[Edit] = []
    for filename, group in itertools.groupby(sorted(set(splices)), key=lambda each: each.filename):
        module, own = modules[filename], list(group)
        text = spliced(module, (1, 0), (len(module.lines) + 1, 0), own)
        need(parses(text), "the edited code would not parse")
        idle = _self_assignments(text).difference(module.lines)
        edits += filter(None, (_edit(module, hunk, modules, idle) for hunk in _hunks(own)))
    return tuple(edits)


def parses(text: str, mode: str = "exec") -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):  # Python warned when it compiled the original
            ast.parse(text, mode=mode)
    except (SyntaxError, ValueError):
        return False
    return True


def _self_assignments(text: str) -> set[str]:
    """The lines such as `z = z`, which `z = z.numpy()` becomes, unless a block would be left empty."""
    module = Module("", text)
    blocks = [
        each for node in ast.walk(module.tree) for _, each in ast.iter_fields(node) if isinstance(each, list)
    ]
    idle = [(each, block) for block in blocks for each in block if _is_idle(module, each)]
    needed = {module.text(each.lineno) for each, block in idle if all(_is_idle(module, one) for one in block)}
    return {module.text(each.lineno) for each, _ in idle} - needed


def _is_idle(module: Module, node: object) -> bool:
    """And alone on its line."""
    if not (isinstance(node, ast.Assign) and all(names.same(each, node.value) for each in node.targets)):
        return False
    code = module.text(node.lineno).partition("#")[0]
    return (
        node.lineno == node.end_lineno
        and len(code.strip().encode()) == (node.end_col_offset or 0) - node.col_offset
    )


def _comment_of(line: str) -> list[str]:
    code, mark, comment = line.partition("#")
    return [code[: len(code) - len(code.lstrip())] + mark + comment] if mark else []


def _between(module: Module, start: Position, end: Position) -> str:
    if start[0] == end[0]:
        return module.text(start[0])[start[1] : end[1]]
    whole = map(module.text, range(start[0] + 1, end[0]))
    return "\n".join([module.text(start[0])[start[1] :], *whole, module.text(end[0])[: end[1]]])


def _hunks(splices: Sequence[Splice]) -> Iterator[list[Splice]]:
    """Groups those on the same or adjoining lines."""
    hunk: list[Splice] = []
    for splice in sorted(splices, key=lambda each: each.first):
        if hunk and splice.first > max(each.last for each in hunk) + 1:
            yield hunk
            hunk = []
        hunk.append(splice)
    yield hunk


def _edit(module: Module, hunk: Sequence[Splice], modules: Modules, idle: set[str]) -> Edit | None:
    first, last = hunk[0].first, max(each.last for each in hunk)
    old = [module.text(number) for number in range(first, last + 1)]
    new = spliced(module, (first, 0), (last + 1, 0), hunk).split("\n")[:-1]
    new = [line for each in new for line in (_comment_of(each) if each in idle else [each])]
    if old == new:
        return None
    while len(old) > 1 and len(new) > 1 and old[0] == new[0]:
        first, old, new = first + 1, old[1:], new[1:]
    while len(old) > 1 and len(new) > 1 and old[-1] == new[-1]:
        old, new = old[:-1], new[:-1]

    workspace, numbers = modules.workspace, range(first, first + len(old))
    place = workspace.place(module.filename, first)
    shown = [workspace.shown(module.filename, number) for number in numbers]
    # IPython drops the indentation of a cell that is indented as a whole.
    margin = next((typed.removesuffix(line) for typed, line in zip(shown, old, strict=True) if typed), "")
    for offset, (typed, line) in enumerate(zip(shown, old, strict=True)):
        is_same = typed is not None and (typed == margin + line or not (typed + line).strip())
        if margin.strip() or not is_same:
            raise Unsafe("the line holds a magic, or the editor shows other text than Python ran")
        need(workspace.place(module.filename, first + offset).line == place.line + offset)
    need(place.cell is not None or place.file, "the code is in no cell or file")
    return Edit(
        place.cell,
        place.file,
        place.line,
        "\n".join(each or "" for each in shown),
        "\n".join(line and margin + line for line in new),
        place.cell_id,
    )
