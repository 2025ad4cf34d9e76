"""Where the user's code lives. This one serves scripts; a notebook overrides it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from tapemagic.source import files


@dataclass(frozen=True)
class Place:
    """A line as the user's editor knows it."""

    cell: int | None
    file: str | None
    line: int
    cell_id: str | None = None


class Workspace:
    """Maps the file names of running code to places, and gives their text."""

    def place(self, filename: str, line: int) -> Place:
        return Place(None, files.path_of(filename), line)

    def source(self, filename: str) -> str:
        """The Python text that was compiled under `filename`, or "" when there is none."""
        return files.text_of(filename)

    def shown(self, filename: str, line: int) -> str | None:
        """The editor's text of the line that `place` names, where it is known."""
        lines = files.split_lines(files.text_of(filename)) if files.path_of(filename) == filename else []
        return lines[line - 1] if 0 < line <= len(lines) else None

    def running_cell(self) -> tuple[int | None, str | None]:
        """The execution count and the editor's id of the cell that is running."""
        return None, None

    def runs_a_cell(self) -> bool:
        """Whether the calling thread is running a cell."""
        return False

    @contextmanager
    def following(self) -> Iterator[None]:
        """Lasts as long as a check."""
        files.read_again()
        yield

    def earlier_files(self, word: str | None = None, before: int | None = None) -> Sequence[str]:
        """The file names of code that ran before the check, oldest first.

        Given a `word`, only those whose text holds it. Given an execution count, only cells `before` it.
        """
        return ()

    def stopped_at(self, filename: str) -> int | None:
        """The top-level line at which an earlier file raised."""
        return None

    def namespace(self) -> Mapping[str, object]:
        """The user's globals, where they can be told."""
        return {}
