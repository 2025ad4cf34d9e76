"""Maps the file names that IPython makes up to cells and their lines."""

from __future__ import annotations

import ast
import os
import sys
import threading
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from tapemagic.hosts.ipython import versions
from tapemagic.hosts.ipython.header import read_header, to_python
from tapemagic.hosts.ipython.history import Code, History
from tapemagic.hosts.ipython.lines import timed_line
from tapemagic.hosts.ipython.timed import TIMED_FILES, TimedCodeNamer
from tapemagic.source.files import split_lines
from tapemagic.source.workspace import Place, Workspace
from tapemagic.views.inputs import retyped, session_of


class NotebookWorkspace(Workspace):
    def __init__(self, shell: InteractiveShell) -> None:
        self._shell = shell
        self._session = session_of(shell), History(shell)
        self._cell_ids: dict[int, str] = {}
        self._redefined: dict[str, Code] = {}  # definitions that ran without the rest of their cell
        self._failures: dict[Code, int] = {}  # the line at which each raised
        self._counts: dict[int, list[int]] = {}  # of the cells that each thread is running
        self._timed_under_check: set[int] = set()
        self._checks = 0
        self._last_shown: int | None = None
        self._note_last_traceback()

    @property
    def _history(self) -> History:
        """The cells of an earlier session would pass for those that have their counts now."""
        if self._session[0] != session_of(self._shell):
            self._session = session_of(self._shell), History(self._shell)
            self._redefined.clear()
        return self._session[1]

    def start_cell(self, in_history: bool, cell_id: str | None) -> None:
        count = versions.running_count(self._shell) if in_history else self._running_count()
        self._counts.setdefault(threading.get_ident(), []).append(count)
        if in_history and cell_id:
            self._cell_ids[count] = cell_id

    def end_cell(self, error: BaseException | None) -> None:
        self._counts[threading.get_ident()].pop()
        if error is not None:
            self._note_failure(error)
        self._note_last_traceback()

    def running_cell(self) -> tuple[int | None, str | None]:
        count = self._running_count()
        return count or None, self._cell_ids.get(count)

    def runs_a_cell(self) -> bool:
        return bool(self._counts.get(threading.get_ident()))

    def place(self, filename: str, line: int) -> Place:
        code = self._code(filename)
        if code is None:
            place = super().place(filename, line)
            # A cell under `%run` is in no history, and its file name is made up as well.
            is_cell = self.source(filename) and not os.path.exists(place.file or "")
            return Place(None, None, line) if is_cell else place
        if code.cell is None or not 0 < line <= len(code.lines):
            return Place(None, None, line)
        # With the cell's id, a few definitions would pass for a later run of all of it.
        cell_id = None if filename in self._redefined else self._cell_ids.get(code.cell)
        return Place(code.cell, None, code.lines[line - 1], cell_id)

    def source(self, filename: str) -> str:
        code = self._code(filename)
        return super().source(filename) if code is None else code.python

    def shown(self, filename: str, line: int) -> str | None:
        code, place = self._code(filename), self.place(filename, line)
        if code is None or place.cell is None:
            return super().shown(filename, line) if place.file else None
        return next(iter(split_lines(code.typed)[place.line - 1 :]), None)

    def earlier_files(self, word: str | None = None, before: int | None = None) -> Sequence[str]:
        before = before or self._running_count()
        found = self._history.files(word, before)
        apart = [
            name
            for name, code in self._redefined.items()
            if (code.cell or 0) < before and (word or "") in code.python
        ]
        return sorted([*found, *apart], key=lambda name: self.place(name, 1).cell or 0) if apart else found

    def definitions(self, typed: str, wanted: Sequence[str]) -> str:
        """The Python of a cell, with blank lines for all but the definitions of these names.

        The JupyterLab extension calls this and `redefine`, from labextension/src/lab/kernel.ts.
        """
        from tapemagic.fixes.reruns.definitions import definitions_of

        python = to_python(self._shell, read_header(typed).body)
        found = definitions_of(ast.parse(python).body, wanted)
        if found is None:
            raise ValueError(f"the cell no longer defines {', '.join(wanted)} apart from its other code")
        kept: set[int] = set()
        for node in found:
            first = [*getattr(node, "decorator_list", ()), node][0].lineno
            kept.update(range(first, (node.end_lineno or first) + 1))
        lines = split_lines(python.rstrip())
        return "\n".join(line if number in kept else "" for number, line in enumerate(lines, 1))

    def redefine(self, cell: int, typed: str, wanted: Sequence[str]) -> None:
        """Runs those definitions alone. The cell keeps its count, and later findings have its lines."""
        shell: Any = self._shell
        self._history.catch_up()
        python = self.definitions(typed, wanted)
        python += "#\n" if python.endswith("\n") else "\n"  # as long as the cell, so their lines pair up
        filename = shell.compile.cache(python, cell, raw_code=f"{python}# of cell {cell}")
        module = shell.transform_ast(shell.compile.ast_parse(python, filename))
        exec(shell.compile(module, filename, "exec"), shell.user_global_ns, shell.user_ns)
        self._redefined.pop(filename, None)
        self._redefined[filename] = Code(python, cell, typed)
        retyped(shell)[cell] = typed

    def stopped_at(self, filename: str) -> int | None:
        code = self._history.code(filename)
        if code is None or code.cell is None:
            return None
        if read_header(code.typed).magics.keys() <= {"tapecheck"}:
            return self._failures.get(code) or versions.failed_line(self._shell, code.cell)
        return self._failures.get(code)

    def namespace(self) -> Mapping[str, object]:
        names: Mapping[str, object] = self._shell.user_ns
        return names

    @contextmanager
    def following(self) -> Iterator[None]:
        """While any check lasts, code under `%time` and `%%time` can be placed too."""
        shell: Any = self._shell
        if not self._checks:
            shell.compile = TimedCodeNamer(shell.compile, self._name_timed)
        self._checks += 1
        try:
            with super().following():
                yield
        finally:
            self._checks -= 1
            if not self._checks:
                shell.compile = shell.compile.compiler

    def _running_count(self) -> int:
        counts = self._counts.get(threading.get_ident())
        return counts[-1] if counts else versions.running_count(self._shell)

    def _note_last_traceback(self) -> None:
        """It may be from before the extension was loaded, or from a magic that shows an error and goes on."""
        error = getattr(sys, "last_value", None)
        if error is not None and id(error) != self._last_shown:
            self._last_shown = id(error)
            self._note_failure(error)

    def _note_failure(self, error: BaseException) -> None:
        for frame, line in traceback.walk_tb(error.__traceback__):
            name = frame.f_code.co_filename
            if frame.f_code.co_qualname == "<module>" and (code := self._history.code(name)):
                self._failures[code] = line
            elif name in TIMED_FILES and self._history.timed_cells:
                code = self._history.timed_cells[-1]
                if code.typed == self._history.last_typed():
                    self._failures.setdefault(code, line)

    def _code(self, filename: str) -> Code | None:
        if filename in TIMED_FILES:
            return self._timed_unchecked()
        code = self._history.code(filename)
        code = self._redefined.get(filename, code)
        typed = retyped(self._shell).get(code.cell or 0) if code else None
        return replace(code, typed=typed) if code and typed else code

    def _name_timed(self, python: str) -> str:
        count, typed = self._running_count(), self._history.last_typed()
        self._timed_under_check.add(count)
        if self._is_body(python, typed):
            return self._history.name_timed(Code(python, count, typed))
        line = timed_line(python, typed)
        return self._history.name_timed(Code(python) if line is None else Code(python, count, typed, line))

    def _timed_unchecked(self) -> Code:
        """Such code runs later only as a function, so its cell is known if just one defined any."""
        self._history.catch_up()
        defining = {
            code.python: code
            for code in self._history.timed_cells
            if code.cell not in self._timed_under_check and ("def " in code.python or "lambda" in code.python)
        }
        return defining.popitem()[1] if len(defining) == 1 else Code("")

    def _is_body(self, python: str, typed: str) -> bool:
        header = read_header(typed)
        body = to_python(self._shell, header.body).split() if header.magics else []
        return bool(body) and python.split()[-len(body) :] == body


@cache
def workspace_of(shell: InteractiveShell) -> NotebookWorkspace:
    """One for each shell, so that cell ids outlive `%reload_ext`."""
    return NotebookWorkspace(shell)
