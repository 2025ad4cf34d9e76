"""Tells Python data that is written in the code from data that may have come from a tensor."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FrameType

import numpy as np

from tapemagic.record.history.values import Site
from tapemagic.record.lines.sites import IN_KERAS
from tapemagic.tf.patches import OWN_FOLDER

_MOST_AXES = 8
_SEQUENCES, _are_ints = (list, tuple), frozenset([int]).issuperset


def is_literal(data: object, site: Site, frame: FrameType, may_be_index: bool) -> bool:
    """Whether plain Python data is written in the code, the user's or a library's."""
    if isinstance(data, list | tuple):
        return not may_be_index and not any(
            isinstance(each, float | np.ndarray | np.generic) for each in _leading(data)
        )
    if site.through & IN_KERAS and isinstance(data, int):
        return True
    caller: FrameType | None = sys._getframe(1)
    while caller:
        if any(each is data for each in caller.f_code.co_consts) and not caller.f_code.co_filename.startswith(
            OWN_FOLDER
        ):
            return True
        caller = None if caller is frame else caller.f_back
    return False


def is_shape_or_slice(data: object) -> bool:
    return isinstance(data, _SEQUENCES) and 0 < len(data) <= _MOST_AXES and _are_ints(map(type, data))


def _leading(data: object) -> Iterator[object]:
    while isinstance(data, list | tuple) and data:
        yield data[-1]
        data = data[0]
    yield data
