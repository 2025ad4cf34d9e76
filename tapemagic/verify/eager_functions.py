"""Keeps the functions that eager code calls: compiled ones, `custom_gradient`s and `py_function`s."""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import tensorflow as tf

from tapemagic.record.graphs.notes import Invocation
from tapemagic.record.state import State
from tapemagic.replay import graphs
from tapemagic.replay.graph_ops import snapshot
from tapemagic.replay.program import Custom, LiveValue, Op, Pass, Value, dense, tick
from tapemagic.replay.python_ops import PythonBody
from tapemagic.tf import internals
from tapemagic.tf.internals import CompiledFunction, EagerTensor, Tensor, replay
from tapemagic.tf.internals.graphs import CALL_FUNCTION
from tapemagic.tf.patches import Hook, Patches
from tapemagic.verify.eager import EagerLog


class _Thread(threading.local):
    entered: tuple[int, Invocation] | None = None  # the `custom_gradient` function that is running


class EagerFunctions:
    def __init__(self, state: State, eager: EagerLog) -> None:
        self.fault = state.fault
        self._state = state
        self._eager = eager
        self._thread = _Thread()

    def attach(self) -> None:
        patches = self._eager.patches
        patches.observe(CALL_FUNCTION, self._on_call)
        patches.observe(internals.RECORD_CUSTOM, self._on_record)
        patches.observe(replay.EAGER_CUSTOM, self._on_custom_function)
        patches.observe(internals.PY_FUNCTION, self._on_py_function)

    def _on_py_function(self, _: object, __: str, token: str | bytes, args: Sequence[Any]) -> Hook:
        eager, began = self._eager, tick()
        entries = [eager.bind(eager.log.given(each)).value for each in args]
        results, error = yield None
        if error is None:
            values = [eager.known(each).keep() for each in tf.nest.flatten(results) if each is not None]
            eager.bodies[tf.compat.as_str(token)].append(PythonBody(began, entries, values))

    def _on_call(self, function: CompiledFunction, *args: Tensor) -> Hook:
        if not (self._eager.is_users() and tf.executing_eagerly()):
            return
        log, at, in_backward = self._eager.log, self._eager.place(), self._state.thread.backward is not None
        variables = [internals.tensor_id(each) for each in args if each.dtype is tf.resource]
        if not (at.tapes or in_backward or log.boundary):
            for each in variables:
                log.forget(each)
            return
        with self._eager.own_ops():
            items = [snapshot(each) or self._eager.known(each) for each in args]
        written = {each: log.written[each] for each in variables if each in log.written}
        results, error = yield None
        if error is None:
            outputs = log.add("call", "", (), (), results or (), at)
            call = outputs[0].value.op if outputs else Op("call", "", (), (), (), at)
            call.detail = functools.cache(
                functools.partial(
                    graphs.open_call,
                    graphs.Runner(self._state, self._eager.pairs, written),
                    function,
                    items,
                    results or (),
                    variables,
                    at,
                )
            )
            for position, each in enumerate(variables, len(outputs)):
                log.forget(each)
                log.written[each] = Value(call, position)
            call.dtypes += (tf.float32,) * len(variables)  # what it wrote, whose type shows when it is opened
            for output in outputs:
                self._eager.bind(output)
            if in_backward:
                self._eager.calls.append(call)

    def _on_custom_function(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Hook:
        thread, outer = self._thread, self._thread.entered
        try:
            with self._apart() as began:
                thread.entered = (began, Invocation.of(function, args, kwargs))
                yield None
        finally:
            thread.entered = outer

    @contextmanager
    def _apart(self) -> Iterator[int]:
        """What runs inside can be replayed without what ran before."""
        log, outer = self._eager.log, self._eager.log.boundary
        try:
            log.boundary = tick()
            yield log.boundary
        finally:
            log.boundary = outer

    def _on_record(
        self, name: str, outputs: Any, inputs: Any, backward: Callable[..., Any], *rest: object
    ) -> Hook:
        if not (self._eager.is_users() and outputs and type(outputs[0]) is EagerTensor):
            return
        if name == "_copy":
            yield None
            attrs = ("T", tf.as_dtype(internals.dtype_code(outputs[0])))
            self._eager.bind(
                self._eager.log.op(
                    "Identity", attrs, [self._eager.known(inputs[0])], outputs, self._eager.place()
                )[0]
            )
        elif replay.is_hand_written(backward) and self._thread.entered:
            body = [self._eager.known(each).value for each in outputs]
            custom = Custom(name, replay.gradient_line(backward), body, *self._thread.entered)
            results = self._eager.log.custom(
                custom, [self._eager.known(each) for each in inputs], outputs, self._eager.place()
            )
            # The tape may outlive the check, and must keep none of our tensors alive.
            yield (
                name,
                outputs,
                inputs,
                _watched(weakref.ref(self), weakref.ref(results[0].value.op), backward),
                *rest,
            )
            for each in results:
                self._eager.bind(each)

    def watch_pass(self, op: Op, received: Sequence[Any]) -> Hook:
        if not self._eager.patches.active or op.detail.passes or not tf.executing_eagerly():
            return
        with self._apart():
            at = self._eager.place()
            given = [self._gradient(each, op.kept[position]) for position, each in enumerate(received)]
            aliases = [each and self._eager.bind(self._eager.log.alias(each, at)) for each in given]
            passed = (yield None).result or ()
            ends = [self._gradient(each, value.kept) for each, value in zip(passed, op.inputs, strict=False)]
            op.detail.passes.append(
                Pass([each and each.value for each in aliases], [each and each.keep() for each in ends])
            )

    def _gradient(self, gradient: Any, like: Tensor) -> LiveValue | None:
        if not (gradient is None or isinstance(gradient, tf.Tensor)):
            with self._eager.own_ops():
                gradient = dense(gradient, like)
        return None if gradient is None else self._eager.known(gradient)


def _watched(
    owner: Callable[[], EagerFunctions | None], custom: Callable[[], Op | None], backward: Callable[..., Any]
) -> Callable[..., Any]:
    def on_pass(*received: Any) -> Hook:
        functions, op = owner(), custom()
        if functions and op:
            yield from functions.watch_pass(op, received)

    def on_fault(error: Exception) -> None:
        if functions := owner():
            functions.fault(error)

    return functools.wraps(backward)(Patches(on_fault).observed(backward, on_pass))
