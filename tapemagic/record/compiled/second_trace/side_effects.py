"""Keeps a second trace from changing anything.

The user's code is stopped before its first side effect. What Keras keeps on its layers is put back, and
output is held back. All of this is done for the tracing thread alone.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FrameType
from typing import Any

import tensorflow as tf

from tapemagic.record import objects
from tapemagic.record.compiled.second_trace.purity import (
    FRAMEWORKS,
    Purity,
    SideEffect,
    is_trusted,
    package_of,
)
from tapemagic.record.lines.sites import is_user_file, outwards
from tapemagic.record.state import State
from tapemagic.source.values import MISSING
from tapemagic.tf import interrupts
from tapemagic.tf.internals import Seam, frames, layers, optimizers
from tapemagic.tf.patches import Patches

_Tracer = Callable[[FrameType, str, Any], Any]


class NewVariable(BaseException):
    """Keras would catch an Exception while it builds a model, and leave that model half built."""


@contextlib.contextmanager
def without_side_effects(state: State) -> Iterator[None]:
    """Raises `SideEffect` or `NewVariable` in the code that would have one."""
    patches, saved = Patches(state.fault), _Saved()
    try:
        saved.add(layers.name_counters())
        patches.divert(Seam(warnings, "warn"), lambda *_, **__: None)
        for stream in {id(each): each for each in (sys.stdout, sys.stderr) if each}.values():
            patches.divert(Seam(stream, "write"), len)
        with _Guard(state, patches, saved).on_this_thread():
            yield
    finally:
        patches.restore()
        saved.restore()


class _Saved:
    """Attributes, and the contents of those that are containers."""

    def __init__(self) -> None:
        self._places: dict[tuple[int, str], tuple[dict[str, Any], Any, Any]] = {}

    def add(self, places: Iterable[tuple[dict[str, Any], str]]) -> None:
        for fields, name in places:
            value = fields.get(name, MISSING)
            kind = next((each for each in (list, set, dict) if isinstance(value, each)), None)
            contents = kind and kind(value)
            self._places.setdefault((id(fields), name), (fields, value, contents))

    def restore(self) -> None:
        for (_, name), (fields, value, contents) in self._places.items():
            if value is MISSING:
                fields.pop(name, None)
                continue
            fields[name] = value
            if isinstance(value, list):
                list.__setitem__(value, slice(None), contents)
            elif contents is not None:
                value.clear()
                value.update(contents)


class _Guard:
    """A trace function, as a debugger has one."""

    def __init__(self, state: State, patches: Patches, saved: _Saved) -> None:
        self._sites, self._purity = state.sites, Purity(state.modules)
        self._patches = patches
        self._saved = saved
        self._handlers: dict[int, tuple[CodeType, Callable[[FrameType], _Tracer | None] | None]] = {}
        self._layers: set[int] = set()
        self._made: dict[int, object] = {}  # the layers and generators that the trace has made
        self._collecting: int | None = None  # the thread

    @contextlib.contextmanager
    def on_this_thread(self) -> Iterator[None]:
        earlier = sys.gettrace(), sys.getprofile()
        tracer = self._on_call  # Python may still call it after it has dropped its own reference
        first, last = (functools.partial(self._on_collection, each) for each in ("start", "stop"))
        self._patches.bypass.open()
        try:
            gc.callbacks.insert(0, first)
            gc.callbacks.append(last)
            with tf.variable_creator_scope(_refuse_variable):
                sys.settrace(tracer)
                yield
        finally:
            sys.setprofile(earlier[1])
            sys.settrace(earlier[0])
            gc.callbacks[:] = [each for each in gc.callbacks if each not in (first, last)]
            self._handlers.clear()  # they would keep the guard alive, and what it has seen

    def _on_collection(self, own_phase: str, phase: str, _: object) -> None:
        """Finalisers, and the collector's other callbacks, would have run anyway."""
        if phase == own_phase:
            self._collecting = threading.get_ident() if phase == "start" else None

    def _on_call(self, frame: FrameType, *_: object) -> _Tracer | None:
        known = self._handlers.get(id(frame.f_code))
        if known is None:
            known = self._handlers[id(frame.f_code)] = frame.f_code, self._handler_for(frame)
        if known[1] is None or self._collecting == threading.get_ident():
            return None
        with self._stopping(frame):
            return known[1](frame)

    @contextlib.contextmanager
    def _stopping(self, frame: FrameType) -> Iterator[None]:
        """Python drops a trace function that raises. It is put back, in case something swallows the error."""
        try:
            yield
        except (Exception, SideEffect, NewVariable) as error:
            sys.setprofile(self._resume)
            if isinstance(error, NewVariable) or interrupts.signal_behind(error):
                raise
            raise SideEffect(self._sites.at(frame).line) from None

    def _resume(self, *_: object) -> None:
        sys.settrace(self._on_call)
        sys.setprofile(None)

    def _handler_for(self, frame: FrameType) -> Callable[[FrameType], _Tracer | None] | None:
        module, function = frame.f_globals.get("__name__"), frame.f_code.co_qualname
        if frames.GENERATED_FILE in frame.f_code.co_filename and frame.f_code.co_name in frames.FACTORIES:
            return None
        if not is_trusted(frame.f_globals):
            return self._on_foreign
        if package_of(frame.f_globals) == "keras" and function.endswith("Variable.__init__"):
            return _refuse_variable  # Keras 3 can make one of its own long before it makes TensorFlow's
        if module in layers.LAYER_MODULES:
            return self._on_layer
        if module == "random":
            return self._on_draw
        return self._on_thread if (module, function) == ("threading", "Thread.start") else None

    def _on_foreign(self, frame: FrameType) -> _Tracer | None:
        """Another library's code is left alone where Python or tapemagic called it."""
        caller = frame.f_back
        is_asked = caller and (caller.f_trace or package_of(caller.f_globals) in FRAMEWORKS)
        is_users = is_user_file(frame.f_code.co_filename)
        return (
            functools.partial(self._on_line, None)
            if (is_asked or is_users) and not _runs_anyway(frame)
            else None
        )

    def _on_line(self, previous: int | None, frame: FrameType, event: str, _: object) -> _Tracer:
        with self._stopping(frame):
            number = self._purity.check(frame, previous) if event == "line" else previous
        return functools.partial(self._on_line, number)

    def _on_layer(self, frame: FrameType) -> None:
        layer: Any = frame.f_locals.get("self")
        method = frame.f_code.co_name
        if method == "__init__":
            self._made[id(layer)] = layer
        elif method == "add_loss":
            self._saved.add(layers.call_state(layer))
        elif method == "__call__" and objects.is_layer(layer):
            if not (layer.built or id(layer) in self._made):
                raise NewVariable
            for each in optimizers.layers_in(layer) if id(layer) not in self._layers else ():
                self._layers.add(id(each))
                self._saved.add(layers.call_state(each))
                self._purity.meet(each)

    def _on_draw(self, frame: FrameType) -> None:
        """Keras takes its seeds from Python's stream. Python's own modules have streams of their own."""
        generator = frame.f_locals.get("self")
        if frame.f_code.co_name == "__init__":
            self._made[id(generator)] = generator
        elif (
            id(generator) not in self._made
            and frame.f_back
            and package_of(frame.f_back.f_globals) in FRAMEWORKS
        ):
            raise SideEffect

    def _on_thread(self, frame: FrameType) -> None:
        """A strategy traces each replica on a thread of its own."""
        thread: threading.Thread = frame.f_locals["self"]
        vars(thread)["run"] = self.on_this_thread()(thread.run)


def _refuse_variable(*_: object, **__: object) -> None:
    raise NewVariable


def _runs_anyway(frame: FrameType) -> bool:
    """Whether it serves a signal's handler, or a finaliser."""
    handlers = [getattr(signal.getsignal(each), "__code__", None) for each in signal.valid_signals()]
    return any(each.f_code.co_name == "__del__" or each.f_code in handlers for each in outwards(frame))
