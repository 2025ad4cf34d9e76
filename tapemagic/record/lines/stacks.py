"""What a stack of frames says of the user's code."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from tapemagic.record.history.values import Site
from tapemagic.tf.internals import frames
from tapemagic.tf.internals.frames import GENERATED, NAMED, TOP_LEVEL, TRACING
from tapemagic.trace import Line

_THROUGH = frames.IN_KERAS | frames.IN_LAYER | frames.IN_OPTIMIZER | frames.IN_LOSS_SCALING


class Frame(NamedTuple):
    """A running frame, or one that TensorFlow captured. Only the user's have a line."""

    role: int
    function: str
    line: Line | None = None
    is_call: bool = True


def site_of(stack: Iterable[Frame]) -> Site:
    """From frames that go outwards."""
    through, called, traced_lines = 0, None, None
    lines: list[Line] = []
    for frame in stack:
        if frame.role & TRACING and traced_lines is None:
            traced_lines = len(lines)
        if frame.line is None:
            if not lines:
                through |= frame.role & _THROUGH
                called = frames.public_name(frame.function) if frame.role & NAMED else called
            continue
        called = called if lines or frame.is_call else None
        # AutoGraph makes a function of each loop body and branch.
        is_outer_part = lines and frame.role & GENERATED and _same_function(lines[-1], frame.line)
        if not is_outer_part and frame.line not in lines[1:]:
            lines.append(frame.line)
        if frame.role & TOP_LEVEL:
            break
    if not lines:
        return Site(None, through)
    line = replace(lines[0], caller=lines[1] if len(lines) > 1 else None)
    return Site(line, through, tuple(lines[1:]), called, traced_lines)


def _same_function(one: Line, other: Line) -> bool:
    return (one.filename, one.function) == (other.filename, other.function)
