"""The cell magics at the top of a cell, and how `%%tapecheck` steps out of their way.

A cell that runs inside a magic loses top-level `await`, a trailing `;` and its one traceback. So the
magic's line becomes a comment, IPython runs the cell as any other, and events start and stop the check.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell

from tapemagic.hosts.ipython import versions
from tapemagic.hosts.ipython.options import Options, parse_options
from tapemagic.source.files import split_lines

_CELL_MAGIC = re.compile(r"\s*%%(\w+)(?:[ \t]([^\n]*))?(?:\r?\n|\Z)")


@dataclass(frozen=True)
class Header:
    magics: dict[str, str]  # the flags of each stacked magic, by its name
    body: str

    def options(self, names: Mapping[str, object]) -> Options | None:
        """None unless the cell asks for a check that can run."""
        if "tapecheck" not in self.magics or not self.body.strip():
            return None
        try:
            return parse_options(self.magics["tapecheck"], names)
        except UsageError:
            return None


def read_header(cell: str) -> Header:
    magics: dict[str, str] = {}
    end = 0
    while magic := _CELL_MAGIC.match(cell, end):
        magics.setdefault(magic[1], (magic[2] or "").strip())
        end = magic.end()
    return Header(magics, cell[end:])


def below(cell: str, magic: str) -> str:
    """What a stacked magic is given as its cell."""
    end = 0
    while found := _CELL_MAGIC.match(cell, end):
        end = found.end()
        if found[1] == magic:
            break
    return cell[end:]


def leading_blank_lines(text: str) -> int:
    return len(split_lines(text.removesuffix(text.lstrip()))) - 1 if text.strip() else 0


def to_python(shell: InteractiveShell, typed: str) -> str:
    """What IPython compiled for a cell that has run."""
    try:
        if typed.lstrip().startswith("%%tapecheck"):
            return "".join(_commented(shell, typed.lstrip().splitlines(keepends=True)))
        python: str = shell.input_transformer_manager.transform_cell(typed)
    except SyntaxError:
        return ""
    return python


@dataclass(frozen=True)
class MagicToComment:
    """An input transformer. Each line keeps its number, and the body is read as a cell of its own."""

    shell: InteractiveShell

    def __call__(self, lines: list[str]) -> list[str]:
        if not lines or not lines[0].startswith("%%"):
            return lines
        header = read_header("".join(lines))
        if header.options(self.shell.user_ns) is None:
            return lines  # the real magic says what is wrong
        request = versions.running_request()
        if request and (request.silent or "tapecheck" not in read_header(request.cell).magics):
            # No event starts this check, as under `%run`. The real magic does, from above any `%%capture`.
            ours = next(number for number, line in enumerate(lines) if "%%tapecheck" in line)
            return [lines[ours].lstrip(), *lines[:ours], *lines[ours + 1 :]]
        return _commented(self.shell, lines) if lines[0].startswith("%%tapecheck") else lines


def _commented(shell: InteractiveShell, lines: list[str]) -> list[str]:
    body = "".join(lines[1:])
    python: str = shell.input_transformer_manager.transform_cell(body)
    # IPython expands a bare `pwd` in one-line cells only.
    if len(python.splitlines()) == 1 and shell.prefilter_manager:
        with shell.builtin_trap:
            python = shell.prefilter_manager.prefilter_lines(python) + "\n"
    return [f"# {lines[0]}", *["\n"] * leading_blank_lines(body), *python.splitlines(keepends=True)]
