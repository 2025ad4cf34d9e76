"""Runs a script in this process, as `python script.py` would."""

from __future__ import annotations

import builtins
import os
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from types import ModuleType

from tapemagic.hosts.step_limit import StepLimit
from tapemagic.source import files


class Script:
    def __init__(self, command: Sequence[str]) -> None:
        self._command = list(command)
        self._path = os.path.abspath(command[0])
        with open(command[0], "rb") as file:
            self._source = file.read()

    def run(self, limit: StepLimit) -> BaseException | None:
        """Gives what the script failed with, after showing its traceback."""
        error = None
        try:
            with limit:
                try:
                    exec(compile(self._source, self._path, "exec", dont_inherit=True), self._become_main())
                except BaseException as raised:
                    # TensorFlow wraps what is raised in a callback, so the limit is asked and not the type.
                    error = None if limit.has_stopped else _shown(raised)
                if not limit.has_stopped:
                    _wait_for_threads()
        except KeyboardInterrupt as interrupt:
            error = _shown(interrupt)
        with suppress(OSError, ValueError, AttributeError):  # the script may have closed or replaced it
            sys.stdout.flush()
        return error

    def _become_main(self) -> dict[str, object]:
        """The module stays, unlike that of `runpy`, since `atexit` handlers and `pickle` may need it."""
        files.text_of(self._path)  # before anyone can edit it
        module = ModuleType("__main__")
        loader = SourceFileLoader("__main__", self._path)
        vars(module).update(
            __file__=self._path, __cached__=None, __loader__=loader, __builtins__=builtins, __annotations__={}
        )
        sys.modules["__main__"] = module
        sys.argv = self._command
        if not sys.flags.safe_path:
            sys.path[0] = os.path.dirname(os.path.realpath(self._path))
        return vars(module)


def end_as_python(error: BaseException | None) -> int:
    """Raises `error` again, unshown, so that Python itself picks the exit status or the signal."""
    if error is None:
        return 0
    sys.excepthook = lambda *_: None
    raise error


def _shown(error: BaseException) -> BaseException | None:
    if isinstance(error, SystemExit):
        return None if error.code is None or error.code == 0 else error
    below_ours = error.__traceback__ and error.__traceback__.tb_next
    sys.excepthook(type(error), error.with_traceback(below_ours), below_ours)
    return error


def _wait_for_threads() -> None:
    if any(not each.daemon and each is not threading.current_thread() for each in threading.enumerate()):
        # What Python does at its exit. A plain `join` would wait for ever for an executor's idle workers.
        vars(threading)["_shutdown"]()
