"""Finds the line that cuts a TensorFlow gradient: `%load_ext tapemagic`, then `%%tapecheck`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tapemagic.api import check, load
from tapemagic.report import Report
from tapemagic.run import GradientCheckError, last_report

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

__all__ = ["GradientCheckError", "Report", "check", "last_report", "load"]


def load_ipython_extension(shell: InteractiveShell) -> None:
    from tapemagic.magic import install  # scripts need no IPython

    install(shell)


def unload_ipython_extension(shell: InteractiveShell) -> None:
    from tapemagic.magic import uninstall

    uninstall(shell)
