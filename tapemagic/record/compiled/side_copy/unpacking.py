"""Turns the numbers that the probes stored into Readings."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tapemagic.record import loss_scale
from tapemagic.record.compiled.runs import RunningCall
from tapemagic.record.compiled.side_copy.plans import BackwardLoop, ProbePlan
from tapemagic.record.compiled.side_copy.probes import UNUSED
from tapemagic.record.compiled.traces import GraphTrace
from tapemagic.tf import measure
from tapemagic.trace import Backflow, Readings, Spread

Table = Mapping[int, Sequence[float]]


def steps_of(running: RunningCall, plan: ProbePlan, tables: Sequence[Table]) -> list[Readings]:
    """`tables` are the rows, the looks, and the rounds of each backward loop."""
    assert running.found
    (rows, looks, *loops), nodes, steps = tables, running.found.nodes, []
    for step in range(len(rows)):
        numbers = iter(rows[step][1:])
        norms: list[float | None] = [None] * len(running.call.sources)
        for position, _ in plan.gradients:
            norms[position] = _norm(numbers)
        loss = sum(itertools.islice(numbers, len(plan.targets))) if plan.targets else None
        scale = next(numbers) if plan.scale else None
        scalars, means = (
            {nodes[name]: each for name, each in zip(names, numbers, strict=False) if name in nodes}
            for names in (plan.scalars, plan.means)
        )
        readings = Readings(tuple(norms), loss, scalars=scalars, means=means)
        if step in looks:
            readings = _with_look(readings, running, running.found, plan, iter(looks[step]))
        if step == len(rows) - 1 and loops:
            rounds = [each for loop in zip(plan.loops, loops, strict=True) for each in _rounds(*loop)]
            readings = dataclasses.replace(
                readings, rounds={nodes[name]: each for name, each in rounds if name in nodes}
            )
        readings = loss_scale.unscaled(readings, scale)
        steps.append(dataclasses.replace(readings, loss=loss) if plan.is_loss_unscaled else readings)
    return steps


def _with_look(
    readings: Readings, running: RunningCall, found: GraphTrace, plan: ProbePlan, numbers: Iterator[float]
) -> Readings:
    size = {name: _norm(numbers) for name in plan.flows}
    spreads = {found.nodes.get(name): _spread(next(numbers), next(numbers)) for name in plan.values}
    units = {}
    for activation in plan.activations:
        examples, silent = int(next(numbers)), np.fromiter(numbers, bool, activation.units)
        if examples and activation.result in found.nodes:
            units[found.nodes[activation.result]] = measure.units_of(silent, examples)
    by_op: dict[str, Backflow] = {}
    for op, (received, passed) in running.call.backflow.items():
        if received and all(name in size for name in (*received, *passed) if name):
            sizes: dict[int, float] = {}
            for node, gradient in zip(found.inputs[op], passed, strict=False):
                if node is not None and gradient:
                    sizes[node] = math.hypot(sizes.get(node, 0.0), size[gradient])
            by_op[op] = Backflow(math.hypot(*(size[name] for name in received)), sizes)
    return dataclasses.replace(
        readings,
        backflow={
            node: flow for name, node in found.nodes.items() if (flow := by_op.get(name.partition(":")[0]))
        },
        spreads={node: each for node, each in spreads.items() if node is not None and each},
        units=units,
        thorough=True,
    )


def _rounds(loop: BackwardLoop, table: Table) -> Iterator[tuple[str, tuple[float, ...]]]:
    """Each state's norms, in the order of the forward loop."""
    last = int(table[UNUSED][0]) if table else -1
    rows = [iter(table[each][1:]) for each in range(last, -1, -1)]
    for name, _ in loop.states:
        yield name, tuple(map(_norm, rows))


def _norm(numbers: Iterator[float]) -> float:
    peak, half = next(numbers), next(numbers)
    if peak < 0:  # the largest of no elements
        return 0.0
    return peak * math.sqrt(2 * half) if math.isfinite(peak) else peak


def _spread(low: float, high: float) -> Spread | None:
    if low > high:  # it is empty
        return None
    if math.isfinite(low) and math.isfinite(high):
        return Spread(False, False, low, high)
    return Spread(math.isnan(low) or math.isnan(high), math.isinf(low) or math.isinf(high))
