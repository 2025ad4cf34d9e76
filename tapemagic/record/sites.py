"""Finds the innermost line of the user's own code."""

from __future__ import annotations

import functools
import itertools
import os
import site
import sys
import sysconfig
import threading
import traceback
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any

from tapemagic.record import internals
from tapemagic.trace import Line

if TYPE_CHECKING:
    from tapemagic.record.provenance import Value

# What a frame is. The last three tell what lies between an op and the user's line.
USER, GENERATED, IN_KERAS, IN_LAYER, IN_OPTIMIZER, IN_LOSS_SCALING = (1 << bit for bit in range(6))

OWN_FOLDER = str(Path(__file__).parent.parent) + os.sep
_LIBRARY_FOLDERS = (
    OWN_FOLDER,
    *(folder + os.sep for folder in (sysconfig.get_path("stdlib"), *site.getsitepackages())),
    "<frozen ",
    "<embedded",
    "<decorator-gen",
)


@functools.cache
def is_user_file(filename: str) -> bool:
    installed = {"site-packages", "dist-packages"} & set(Path(filename).parts)
    return not (installed or filename.startswith(_LIBRARY_FOLDERS))


@functools.cache
def _role(filename: str, function: str) -> int:
    if "__autograph_generated_file" in filename:
        return GENERATED
    if is_user_file(filename):
        return USER
    parts = Path(filename).parts
    if "keras" not in parts and "tf_keras" not in parts:
        return 0
    if function in ("scale_loss", "get_scaled_loss"):
        return IN_KERAS | IN_LOSS_SCALING
    if any("optimizer" in part for part in parts[-3:]):
        return IN_KERAS | IN_OPTIMIZER
    return IN_KERAS | (IN_LAYER if function == "__call__" and parts[-1].endswith("layer.py") else 0)


class Site:
    """One instruction of the user's, and what it did last."""

    __slots__ = ("exits", "last", "line", "through")

    def __init__(self, line: Line | None, through: int) -> None:
        self.line = line
        self.through = through
        self.last: Value | None = None
        self.exits: list[Value] = []


class Sites:
    def __init__(self) -> None:
        self.all: dict[object, Site] = {}
        self._by_end: dict[tuple[str, int | None, int | None], list[Site]] = defaultdict(list)
        self._by_caller: dict[tuple[str, int | None, int | None], list[Site]] = defaultdict(list)
        self._roles: dict[int, int] = {}
        self._codes: list[CodeType] = []  # keeps the ids in `_roles` from being reused
        self._optimizer_depths: dict[str, list[int]] = {}
        self._home = threading.get_ident()

    def here(self, own_frames: int = 2) -> Site:
        return self._from_frame(sys._getframe(own_frames))

    def in_optimizer(self, op: str) -> bool:
        """A quick yes where an optimizer ran this op before. A walk up the stack costs more than the op."""
        try:
            for depth in self._optimizer_depths.get(op, ()):
                if self._roles.get(id(sys._getframe(depth).f_code), 0) & IN_OPTIMIZER:
                    return True
        except ValueError:  # the stack is not that deep
            pass
        return False

    def note_optimizer(self, op: str) -> None:
        """Call it from the function that asked `in_optimizer`."""
        for depth, (frame, _) in enumerate(traceback.walk_stack(sys._getframe())):
            if self._roles.get(id(frame.f_code), 0) & IN_OPTIMIZER:
                self._optimizer_depths[op] = sorted({*self._optimizer_depths.get(op, ()), depth})
                return

    def of_stack(self, stack: Sequence[Any]) -> Site:
        """For a stack that TensorFlow captured, which has seen through AutoGraph but has no columns."""
        through = 0
        found: list[tuple[str, int, str | None]] = []
        for position in range(len(stack) - 1, -1, -1):
            frame = stack[position]
            role = _role(frame.filename, frame.name)
            if role == USER:
                if found and found[0][::2] == (frame.filename, _function_name(frame.name)):
                    continue  # AutoGraph makes a function of each loop body and branch
                found.append((frame.filename, frame.lineno, _function_name(frame.name)))
                if len(found) == 2 or frame.name == "<module>":
                    break
            elif not found:
                through |= role
        key = (through, *found)
        if key not in self.all:
            caller = Line(*found[1]) if len(found) > 1 else None
            self.all[key] = Site(Line(*found[0], caller=caller) if found else None, through)
        return self.all[key]

    def ending_at(self, filename: str, line: int | None, column: int | None) -> Sequence[Site]:
        return self._by_end.get((filename, line, column), ())

    def called_from(self, filename: str, line: int | None, column: int | None) -> Sequence[Site]:
        return self._by_caller.get((filename, line, column), ())

    def user_frames(self) -> Iterator[FrameType]:
        """Innermost first. A thread that TensorFlow started goes on in the thread that began the check."""
        starts = [sys._getframe(1)]
        if threading.get_ident() != self._home and (home := sys._current_frames().get(self._home)):
            starts.append(home)
        for start in starts:
            frame: FrameType | None = start
            while frame:
                if _role(frame.f_code.co_filename, frame.f_code.co_name) in (USER, GENERATED):
                    yield frame
                frame = frame.f_back

    def waiting_line(self) -> Line | None:
        """Where the thread that began the check stands."""
        return self._from_frame(sys._current_frames().get(self._home)).line

    def _from_frame(self, frame: FrameType | None) -> Site:
        roles, through, inner, outer = self._roles, 0, None, None
        while frame is not None:
            code = frame.f_code
            role = roles.get(id(code))
            if role is None:
                role = roles[id(code)] = _role(code.co_filename, code.co_name)
                self._codes.append(code)
            if role == USER:
                if inner is not None:
                    outer = frame
                    break
                inner = frame
                if code.co_name == "<module>":
                    break
            elif inner is None:
                if role == GENERATED:
                    return self.of_stack(internals.mapped_stack())
                through |= role
            frame = frame.f_back
        key = (
            through,
            inner and id(inner.f_code),
            inner and inner.f_lasti,
            outer and id(outer.f_code),
            outer and outer.f_lasti,
        )
        found = self.all.get(key)
        if found is None:
            caller = line_of(outer, None) if outer else None
            line = line_of(inner, caller) if inner else None
            found = self.all[key] = Site(line, through)
            if line and line.span:
                self._by_end[line.filename, *line.span[1:]].append(found)
            if caller and caller.span:
                self._by_caller[caller.filename, *caller.span[1:]].append(found)
        return found


def line_of(frame: FrameType, caller: Line | None) -> Line:
    code = frame.f_code
    first, last, start, end = next(itertools.islice(code.co_positions(), frame.f_lasti // 2, None))
    span = None if last is None or start is None or end is None else (start, last, end)
    return Line(code.co_filename, first or frame.f_lineno, _function_name(code.co_qualname), span, caller)


def _function_name(name: str) -> str | None:
    named = [part for part in name.split(".") if part and not part.startswith("<")]
    return ".".join(named) or None
