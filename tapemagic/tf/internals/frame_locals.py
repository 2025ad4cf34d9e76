"""Reads a running frame's variables. A plain `f_locals` would keep them alive after the code drops them."""

from __future__ import annotations

import dis
import inspect
import itertools
import sys
from collections.abc import Mapping
from functools import lru_cache
from types import CodeType, FrameType

_OWN_REFERENCES = 3  # the frame's, a local's and that of `getrefcount`


def locals_of(frame: FrameType) -> Mapping[str, object]:
    code = frame.f_code
    if not code.co_flags & inspect.CO_OPTIMIZED:
        return frame.f_locals
    if sys.version_info >= (3, 13):
        return dict(frame.f_locals)
    # Here `f_locals` refills the one dict that `locals()` gives, and the frame keeps it until it ends.
    if _may_hold_its_locals(code):
        return {}
    snapshot = frame.f_locals
    values = dict(snapshot)
    if frame.f_trace is None or sys.getrefcount(snapshot) <= _OWN_REFERENCES:  # else a debugger shows it
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            snapshot.pop(name, None)
    return values


@lru_cache(maxsize=256)
def _may_hold_its_locals(code: CodeType) -> bool:
    """Whether it calls `locals()` or `vars()`. Pytest's `assert` does it in another way, and keeps none."""
    loads = (each for each in dis.get_instructions(code) if each.opname != "PRECALL")
    return any(
        one.opname == "LOAD_GLOBAL" and one.argval in ("locals", "vars") and following.opname == "CALL"
        for one, following in itertools.pairwise(loads)
    )
