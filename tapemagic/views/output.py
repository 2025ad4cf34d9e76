"""Shows a report as the output of a cell."""

from __future__ import annotations

from typing import Literal

from tapemagic.report import Report
from tapemagic.views import text

Mode = Literal["panel", "static", "text"]


class CellOutput:
    """The output of one run of one cell."""

    def __init__(self, mode: Mode, cell_id: str | None) -> None:
        self._mode = mode
        self._cell_id = cell_id

    def update(self, report: Report) -> None:
        """Show the state of a run that is still going on. Text is shown only at the end."""

    def finish(self, report: Report) -> None:
        from IPython.display import display

        display({"text/plain": text.render(report)}, raw=True)


def close_all() -> None:
    """Release what the outputs hold. Text holds nothing."""
