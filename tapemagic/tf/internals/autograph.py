"""Reads AutoGraph's source maps, and corrects their line numbers."""

from __future__ import annotations

import linecache
from collections.abc import Iterator
from typing import Any

from tensorflow.python.autograph.impl import api
from tensorflow.python.autograph.pyct import origin_info

from tapemagic.tf.internals.frames import GENERATED_FILE

_conversions = api._TRANSPILER._cache._cache  # by the code of the user's function


def unjoined(filename: str, start: int, number: int) -> int:
    """AutoGraph joins the lines that end in a backslash, and then counts from the `start` of the function."""
    while start < number:
        number += linecache.getline(filename, start).endswith("\\\n")
        start += 1
    return number


def true_line(filename: str, number: int) -> int:
    """For a line of a stack that TensorFlow captured, which may have come through a source map."""
    for source_map in _source_maps(filename):
        numbers = [each.loc.lineno for each in source_map.values()]
        if number in numbers:
            return unjoined(filename, min(numbers), number)
    return number


def line_behind(filename: str, number: int) -> tuple[str, int]:
    """AutoGraph rewrites the functions inside one that it converts, and puts a decorator above each."""
    for source_map in _source_maps() if GENERATED_FILE in filename else ():
        for line in (number, number + 1):
            if origin := source_map.get(origin_info.LineLocation(filename, line)):
                start = min(each.loc.lineno for each in source_map.values())
                return origin.loc.filename, unjoined(origin.loc.filename, start, origin.loc.lineno)
    return filename, number


def _source_maps(filename: str | None = None) -> Iterator[Any]:
    for code, by_options in list(_conversions.items()):
        if filename in (None, getattr(code, "co_filename", None)):
            yield from (each.source_map for each in list(by_options.values()))
