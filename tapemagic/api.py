"""The check for scripts and tests."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from types import TracebackType
from typing import Self

from tapemagic.report import Report
from tapemagic.run import Run, parse_codes, remember, strict_failure
from tapemagic.workspace import Workspace


class Check:
    """The `with` block of `tapemagic.check()`."""

    def __init__(self, strict: bool, ignore: tuple[str, ...]) -> None:
        self._strict = strict
        self._ignore = ignore
        self._run: Run | None = None
        self._report: Report | None = None
        self._cleanup = ExitStack()

    @property
    def report(self) -> Report:
        if self._report is None:
            raise RuntimeError("the report is ready once the `with tapemagic.check()` block has ended")
        return self._report

    def __enter__(self) -> Self:
        if self._run is not None:
            raise RuntimeError("this check is already running: call tapemagic.check() again to nest one")
        self._report = None
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        if shell is None:
            self._run = Run(Workspace(), self._ignore)
            return self
        from tapemagic.notebook.workspace import workspace_of

        workspace = workspace_of(shell)
        with ExitStack() as cleanup:
            cleanup.enter_context(workspace.following_timed_code())
            self._run = Run(workspace, self._ignore, *workspace.running_cell())
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        __tracebackhide__ = True
        run, self._run = self._run, None
        assert run is not None
        with self._cleanup:
            self._report = run.stop(error)
        remember(self._report)
        _print(self._report)
        if self._strict and error is None and (failure := strict_failure(self._report)):
            raise failure


def _print(report: Report) -> None:
    from tapemagic.views.text import render

    # A console that cannot show one of the user's names must not fail their program.
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(render(report).encode(encoding, "backslashreplace").decode(encoding))


def check(strict: bool = False, ignore: str | Iterable[str] = ()) -> Check:
    """Check every gradient that a `with` block takes, and print the report when it ends.

        with tapemagic.check(strict=True) as run:
            train_step(batch)
        run.report.findings

    `strict` raises `GradientCheckError` on an error, a warning, a gradient call that could not be
    checked, or no gradient call at all. `ignore` lists cause codes to leave out.
    """
    return Check(strict, parse_codes(ignore))


def load(path: str | os.PathLike[str]) -> Report:
    """Open a report that `report.save("name.json")` wrote."""
    from tapemagic import storage

    return storage.load(path)
