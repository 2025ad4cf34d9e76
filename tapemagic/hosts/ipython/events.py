"""Starts and stops checks as IPython starts and ends cells."""

from __future__ import annotations

import asyncio
import sys
import threading
from collections import defaultdict
from dataclasses import dataclass

from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult, InteractiveShell

from tapemagic.hosts.ipython import versions
from tapemagic.hosts.ipython.cell_check import CellCheck
from tapemagic.hosts.ipython.header import Header, MagicToComment, read_header
from tapemagic.hosts.ipython.options import Options
from tapemagic.hosts.ipython.workspace import workspace_of
from tapemagic.observer import Observer, recorder, standby
from tapemagic.report import Report, Unseen
from tapemagic.session import raises_own_faults
from tapemagic.strict import GradientCheckError


@dataclass
class _RunningCell:
    header: Header
    options: Options | None = None
    check: CellCheck | None = None
    failure: Exception | None = None  # what to fail the cell with when it ends


class CellEvents:
    def __init__(self, shell: InteractiveShell) -> None:
        self._shell = shell
        self._transformer = MagicToComment(shell)
        # By thread, as each subshell has one. `%%capture` starts a cell within a cell.
        self._running: dict[int, list[_RunningCell]] = defaultdict(list)
        self._every_cell: Options | None = None
        self._standby = Observer(lambda: standby(workspace_of(shell)))
        self._between_cells = Observer(recorder)
        self._already_said: set[Unseen] = set()
        self._detached = False

    def attach(self) -> None:
        self._shell.input_transformer_manager.line_transforms.insert(0, self._transformer)
        self._shell.events.register("pre_run_cell", self._start_cell)
        self._shell.events.register("post_run_cell", self._end_cell)
        self._standby.start()

    def detach(self) -> None:
        """A check that is under way still runs to the end of its cell."""
        self.stop_checking_every_cell()
        self._standby.stop()
        self._shell.input_transformer_manager.line_transforms.remove(self._transformer)
        self._shell.events.unregister("pre_run_cell", self._start_cell)
        self._detached = True
        self._leave_when_idle()

    def check_every_cell(self, options: Options) -> None:
        was_on, self._every_cell = self._every_cell is not None, options
        if not was_on:
            self._between_cells.start()

    def stop_checking_every_cell(self) -> None:
        self._every_cell = None
        self._already_said.clear()
        self._between_cells.stop()

    def _start_cell(self, info: ExecutionInfo) -> None:
        workspace_of(self._shell).start_cell(bool(info.store_history), versions.cell_id(self._shell, info))
        cell = _RunningCell(read_header(info.raw_cell or ""))
        running = self._running[threading.get_ident()]
        outer = running[-1] if running else None
        running.append(cell)
        if outer and outer.check and outer.header.magics and outer.header.body == cell.header.body:
            return  # the body of a stacked magic, and so checked already
        in_history = bool(info.store_history) or outer is not None
        live = "capture" not in cell.header.magics  # it would swallow the panel
        asked = cell.header.options(self._shell.user_ns)
        cell.options = asked or (self._every_cell if outer is None else None)
        if cell.options is None:
            return
        try:
            wanted = None if asked else self._is_news
            cell.check = CellCheck(self._shell, cell.options, in_history=in_history, live=live, wanted=wanted)
        except Exception as fault:
            cell.failure = _contain(fault, cell.options)

    def _end_cell(self, result: ExecutionResult | None) -> None:
        is_blank = result and result.info and not (result.info.raw_cell or "").strip()
        running = self._running[threading.get_ident()]
        if is_blank or not running:
            return  # IPython announces no start for a blank cell, and we missed that of `%load_ext`
        cell = running.pop()
        self._leave_when_idle()
        if cell.check and cell.options:
            try:
                cell.failure = cell.check.finish(_error_of(result))
            except Exception as fault:
                cell.failure = _contain(fault, cell.options)
        workspace_of(self._shell).end_cell(result.error_in_exec if result else None)
        if cell.failure and result and (result.success or raises_own_faults()):
            # Raising in an event fails nothing, so do what IPython does for a cell that raised.
            result.error_in_exec = cell.failure
            self._shell.last_execution_succeeded = False
            self._shell.showtraceback((type(cell.failure), cell.failure, cell.failure.__traceback__))

    def _is_news(self, report: Report) -> bool:
        """Whether a cell that asked for no check has anything to show. What holds for all is said once."""
        news = [each for each in report.unseen if each.location or each not in self._already_said]
        self._already_said.update(each for each in news if each.location is None)
        return bool(report.gradient_calls or report.findings or news)

    def _leave_when_idle(self) -> None:
        if self._detached and not any(self._running.values()):
            self._shell.events.unregister("post_run_cell", self._end_cell)


def _contain(fault: Exception, options: Options) -> Exception | None:
    """A fault that leaves no report fails only a strict cell, which must not pass unchecked."""
    if raises_own_faults():
        return fault
    message = f"this cell is not checked, because of a fault in tapemagic: {fault!r}"
    print(message, file=sys.stderr)
    return GradientCheckError(message) if options.settings.strict else None


def _error_of(result: ExecutionResult | None) -> BaseException | None:
    # ipykernel interrupts a cell with top-level `await` by cancelling it.
    if result is None or isinstance(result.error_in_exec, asyncio.CancelledError):
        return KeyboardInterrupt()
    error: BaseException | None = result.error_before_exec
    return result.error_in_exec if error is None else error
