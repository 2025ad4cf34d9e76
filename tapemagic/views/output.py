"""Shows a report as the output of a cell, and keeps it up to date while the cell runs."""

from __future__ import annotations

import uuid
from typing import TYPE_CHECKING, Any, Literal

from IPython.core.getipython import get_ipython
from IPython.display import publish_display_data

from tapemagic.report import Report
from tapemagic.views import bundle, changes, content, text, wording

if TYPE_CHECKING:
    from tapemagic.views.widgets import Library, Panel

Mode = Literal["panel", "static", "text"]

# The kernel is not told when a cell is deleted or cleared, so the oldest panels turn static.
_MAX_PANELS = 40

_library: Library | None = None
_with_panels: list[CellOutput] = []
_baselines: dict[str, changes.Baseline] = {}


class CellOutput:
    """The output of one run of one cell."""

    def __init__(self, mode: Mode, cell_id: str | None) -> None:
        self._mode = _possible(mode, cell_id)
        self._cell_id = cell_id
        self._panel: Panel | None = None
        self._display_id: str | None = None
        self._shown: dict[str, Any] = {}
        self._shown_findings: list[tuple[str, str]] | None = None
        self._cleared = False

    def update(self, report: Report) -> None:
        """Show the state of a run that is still going on. Only a panel does."""
        if self._mode != "panel":
            return
        model_id = self._fill_panel(report, None)
        findings = [(finding.id, finding.message) for finding in wording.problems(report)]
        if findings != self._shown_findings:
            if self._shown_findings is None:
                _call_publisher("register_hook", self._notice_clearing)
            self._shown_findings = findings
            self._publish(bundle.for_cell(report, None, model_id))

    def finish(self, report: Report) -> None:
        _call_publisher("unregister_hook", self._notice_clearing)
        change = self._compare_with_last_run(report)
        if self._cleared:
            # The panel went with the rest of the output, unless what was cleared was an Output widget.
            self._publish({"text/plain": ""})
            self._display_id = None
        if self._mode == "text":
            publish_display_data({"text/plain": text.render(report, change)})
        else:
            model_id = self._fill_panel(report, change) if self._mode == "panel" else None
            self._publish(bundle.for_cell(report, change, model_id))
        self._close_earlier_panels()

    def _fill_panel(self, report: Report, change: str | None) -> str:
        from tapemagic.views.widgets import Library, Panel

        global _library
        if self._panel is None:
            if _library is None or _library.comm is None:
                _library = Library()
            self._panel = Panel(_library, content.build(report, change))
            _with_panels.append(self)
        else:
            self._panel.content = content.build(report, change)
        return str(self._panel.model_id)

    def _publish(self, data: dict[str, Any]) -> None:
        update = self._display_id is not None
        self._display_id = self._display_id or uuid.uuid4().hex
        self._shown = data
        publish_display_data(data, transient={"display_id": self._display_id}, update=update)

    def _notice_clearing(self, message: dict[str, Any]) -> dict[str, Any]:
        self._cleared |= message["msg_type"] == "clear_output"
        return message

    def _compare_with_last_run(self, report: Report) -> str | None:
        if self._cell_id is None or not report.gradient_calls:
            return None
        before = _baselines.get(self._cell_id)
        _baselines[self._cell_id] = changes.Baseline.of(report)
        return changes.describe(before, report) if before else None

    def _close_earlier_panels(self) -> None:
        for other in list(_with_panels):
            if other is not self and self._cell_id is not None and other._cell_id == self._cell_id:
                other._close_panel()
        for oldest in _with_panels[:-_MAX_PANELS]:
            oldest._turn_static()

    def _turn_static(self) -> None:
        self._publish({mime: data for mime, data in self._shown.items() if mime != bundle.WIDGET_MIME})
        self._close_panel()

    def _close_panel(self) -> None:
        _with_panels.remove(self)
        if self._panel is not None:
            self._panel.close()
            self._panel = None


def close_all() -> None:
    """Close every widget. The outputs stay, as static HTML."""
    global _library
    for output in list(_with_panels):
        _call_publisher("unregister_hook", output._notice_clearing)
        output._turn_static()
    if _library is not None:
        _library.close()
        _library = None
    _baselines.clear()


def _possible(mode: Mode, cell_id: str | None) -> Mode:
    kernel = getattr(get_ipython(), "kernel", None)
    if kernel is None:
        return "text"
    # `nbconvert --execute` and its like name no cell and take no input. With nobody to watch, a widget
    # would only put megabytes of state into the notebook, and export as a blank.
    request = kernel.get_parent() if hasattr(kernel, "get_parent") else {}
    unattended = cell_id is None and request.get("content", {}).get("allow_stdin") is False
    return "static" if mode == "panel" and unattended else mode


def _call_publisher(method: str, hook: object) -> None:
    """Only ipykernel's display publisher has hooks; that of `%%capture` has none."""
    publisher = getattr(get_ipython(), "display_pub", None)
    if hasattr(publisher, method):
        getattr(publisher, method)(hook)
