"""Mixed precision multiplies the loss before it is differentiated. Readings are free of that factor."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import tensorflow as tf

from tapemagic.record.history.values import Site, Value
from tapemagic.record.lines.sites import IN_LOSS_SCALING
from tapemagic.record.state import State
from tapemagic.tf.internals import Tensor
from tapemagic.trace import Backflow, Readings

_T = TypeVar("_T")


def scale_value(target: Value) -> Value | None:
    return _scale(target, lambda each: (each.op, each.site, each.inputs))


def scale_of(state: State, target: Tensor) -> Tensor | None:
    """For a target in a graph that is being traced."""

    def describe(tensor: Tensor) -> tuple[str, Site | None, Sequence[Tensor]]:
        return tensor.op.type, state.sites.of_stack(tensor.op.traceback or ()), tensor.op.inputs

    return _scale(target, describe) if tf.is_symbolic_tensor(target) else None


def _scale(target: _T, describe: Callable[[_T], tuple[str, Site | None, Sequence[_T]]]) -> _T | None:
    """The last input of the optimizer's multiplication, which gives the target or an input of it."""
    for op, site, inputs in map(describe, (target, *describe(target)[2])):
        if op == "Mul" and site and site.through & IN_LOSS_SCALING and inputs:
            return inputs[-1]
    return None


def unscaled(readings: Readings, scale: float | None) -> Readings:
    if not scale or not math.isfinite(scale):
        return readings
    backflow = {
        node: Backflow(flow.received / scale, {given: size / scale for given, size in flow.passed.items()})
        for node, flow in readings.backflow.items()
    }
    return dataclasses.replace(
        readings,
        norms=tuple(each and each / scale for each in readings.norms),
        loss=readings.loss and readings.loss / scale,
        backflow=backflow,
        rounds={node: tuple(each / scale for each in sizes) for node, sizes in readings.rounds.items()},
    )
