"""The scopes of the user's code that are running."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Sequence
from dataclasses import replace
from types import FrameType

from tapemagic.record.lines.sites import line_of
from tapemagic.record.state import State
from tapemagic.source.context import Context, bind, parameters
from tapemagic.tf.internals.frame_locals import locals_of

_MOST_FRAMES = 6


def innermost_frames(state: State) -> list[FrameType]:
    """Of the user's, from the inside out to the top level of the cell or script."""
    frames = []
    for frame in state.sites.user_frames():
        frames.append(frame)
        if len(frames) == _MOST_FRAMES or not frame.f_code.co_flags & inspect.CO_NEWLOCALS:
            break
    return frames


def live_contexts(state: State, frames: Sequence[FrameType]) -> list[Context]:
    """One for each frame, in the same order, with its parameters tied to what its caller passed."""
    contexts: list[Context] = []
    outer, call = None, None
    for frame in reversed(frames):
        line, values = line_of(frame, None), locals_of(frame)
        module = state.modules[line.filename]
        in_function = frame.f_code.co_qualname != "<module>" and module.function_around(line.number)
        scope = in_function or module.tree
        inner = Context(module, scope, values, frame.f_globals)
        if outer and isinstance(call, ast.Call) and scope is not outer.scope:
            is_method = isinstance(next(module.ancestors(scope), None), ast.ClassDef)
            skip = is_method and not _is_static(scope) and bool(parameters(scope))
            inner = replace(inner, arguments=bind(call, scope, outer, int(skip)))
        elif outer and scope is outer.scope:  # a comprehension, which has a frame of its own before 3.12
            inner = replace(outer, values={**outer.values, **values})
        outer, call = inner, module.node_at(line)
        contexts.append(inner)
    return contexts[::-1]


def running_files(contexts: Sequence[Context]) -> list[str]:
    return list(dict.fromkeys(each.module.filename for each in reversed(contexts)))


def _is_static(scope: ast.AST) -> bool:
    return any(getattr(each, "id", "") == "staticmethod" for each in getattr(scope, "decorator_list", ()))
