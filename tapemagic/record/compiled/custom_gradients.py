"""Notes the calls of hand-written gradients while graphs are traced, which a finished graph does not show."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tapemagic.record.graphs.notes import Gradient, Invocation, TracedPass
from tapemagic.record.state import State
from tapemagic.tf import internals
from tapemagic.tf.internals import Graph, Operation, replay
from tapemagic.tf.patches import Hook, drop_own_frame


class CustomGradients:
    def __init__(self, state: State) -> None:
        self._state = state

    def attach(self) -> None:
        patches = self._state.patches
        patches.observe(replay.GRAPH_CUSTOM, self._on_function)
        patches.observe(internals.RECORD_CUSTOM, self._on_record)
        patches.replace(replay.GRAPH_GRADIENT_OF, self._wrap_look_up)

    def _on_function(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Hook:
        results = tf.nest.flatten((yield None).result)
        if (
            results
            and tf.is_symbolic_tensor(results[0])
            and internals.has_custom_gradient(op := results[0].op)
        ):
            notes = self._state.notes_on(op.graph)
            notes.invocations[replay.gradient_name(op)] = Invocation.of(function, args, kwargs)

    def _on_record(
        self, name: str, outputs: Any, inputs: Any, backward: Callable[..., Any], *rest: object
    ) -> Hook:
        if not tf.executing_eagerly() and replay.is_hand_written(backward) and outputs:
            yield name, outputs, inputs, _noting(self._state.handle, outputs[0].op, backward, 0), *rest

    def _wrap_look_up(self, real: Callable[..., Any]) -> Callable[..., Any]:
        """Loops, branches and inner functions are differentiated without a tape."""

        def look_up(op: Operation) -> Any:
            try:
                function = real(op)
            except BaseException as error:
                drop_own_frame(error)
                raise
            is_custom = function and internals.has_custom_gradient(op)
            return _noting(self._state.handle, op, function, 1) if is_custom else function

        return look_up


def _noting(
    handle: Callable[[], State | None], op: Operation, backward: Callable[..., Any], skipped: int
) -> Callable[..., Any]:
    forward, count = replay.gradient_name(op), replay.result_count(replay.backward_of(op))

    @functools.wraps(backward)
    def noting(*received: Any) -> Any:
        try:
            passed = backward(*received)
        except BaseException as error:
            drop_own_frame(error)
            raise
        if (state := handle()) and count and not tf.executing_eagerly():
            graph = tf.compat.v1.get_default_graph()
            gradients = [*received[skipped : skipped + count], *passed[count:]]
            names = [_named(each, graph) for each in gradients]
            if all(name or each is None for name, each in zip(names, gradients, strict=True)):
                state.notes_on(graph).passes.append(TracedPass(forward, names[:count], names[count:]))
        return passed

    return noting


def _named(gradient: Any, graph: Graph) -> Gradient | None:
    parts = [gradient.values, gradient.indices] if isinstance(gradient, tf.IndexedSlices) else [gradient]
    if all(tf.is_symbolic_tensor(each) and each.graph is graph for each in parts):
        return Gradient(*(each.name for each in parts))
    return None
