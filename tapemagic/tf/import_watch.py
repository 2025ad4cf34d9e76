"""Waits for a module that the user has not imported yet."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType


def when_imported(name: str, callback: Callable[[], None]) -> Callable[[], None]:
    """Calls back now, or as soon as the import ends. Returns a function that stops the wait."""
    watch = _Watch(name, callback)
    if name in sys.modules:
        callback()
    else:
        sys.meta_path.insert(0, watch)
    return watch.cancel


class _Watch:
    def __init__(self, name: str, callback: Callable[[], None]) -> None:
        self._name = name
        self._callback = callback

    def cancel(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self._name:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec and (loader := spec.loader):
            previous = vars(loader).get("exec_module")
            execute = loader.exec_module

            def execute_and_tell(module: ModuleType) -> None:
                del vars(loader)["exec_module"]
                if previous:
                    vars(loader)["exec_module"] = previous
                execute(module)
                if self in sys.meta_path:
                    self.cancel()
                    self._callback()

            vars(loader)["exec_module"] = execute_and_tell
        return spec
