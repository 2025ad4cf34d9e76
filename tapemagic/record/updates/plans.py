"""Reads from a compiled function which variables it writes to, and which gradients go into each write."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import tensorflow as tf

from tapemagic.record.compiled.runs import RunningCall
from tapemagic.record.graphs.functions import BRANCHES, LOOPS, graphs_of, inputs_for_function
from tapemagic.record.lines.sites import IN_OPTIMIZER, Sites
from tapemagic.record.updates.origins import STEPS
from tapemagic.tf import ops
from tapemagic.tf.internals import Graph, Operation, Tensor
from tapemagic.trace import Line
from tapemagic.trace.updates import Discarded, Gradient

# The gradients, or arguments by position, that a tensor is made from, each with its sign: 1, -1 or 0.
Flow = dict[Gradient | int, int]

_KEEP_SIGN = (
    ops.VIEWS
    | ops.SELECTS
    | {"Add", "AddV2", "AddN", "Sign", "Tanh", "Minimum", "Maximum", "ClipByValue", "UnsortedSegmentSum"}
    | {"Sum", "Mean", "TensorScatterAdd", "ScatterNd"}
)
_NORMS = ops.REDUCTIONS | {"L2Loss"}


class PlannedWrite(NamedTuple):
    position: int  # of the variable among the function's arguments
    op: str
    line: Line | None
    by_optimizer: bool
    flow: Flow  # signed as a step that is added to the variable
    bounded: bool
    conditional: bool


class _Bound(NamedTuple):
    flows: dict[str, Flow]  # by tensor name
    handles: dict[str, int]


class Plan:
    """It holds nothing of the graph, so it may live as long as that does."""

    def __init__(
        self, graph: Graph, args: Sequence[int | None], calls: Sequence[RunningCall], sites: Sites
    ) -> None:
        """`args` has the identity of each argument that is a variable."""
        self.writes: list[PlannedWrite] = []
        self.discarded: list[Discarded] = []
        self._sites, self._args = sites, args
        self._sources = {source for each in calls for source in each.call.identities}
        self._stored: dict[int, Flow] = {}
        self._seeds: dict[int, dict[str, Flow]] = {}
        for each in calls:
            seeds = self._seeds.setdefault(id(each.graph_in(graph)), {})
            for source, gradient in zip(each.call.identities, each.call.gradients or (), strict=False):
                if gradient:
                    seeds.setdefault(gradient.values, {})[Gradient(each.call.line, source)] = 1
        # A function that takes no gradient may be handed some.
        flows: list[Flow] = [{} if calls else {place: 1} for place in range(len(args))]
        handles = [None if each is None else place for place, each in enumerate(args)]
        self.results = self._read(graph, flows, handles, False) if calls or any(args) else []

    def _read(
        self, graph: Graph, flows: Sequence[Flow], handles: Sequence[int | None], conditional: bool
    ) -> list[Flow]:
        names = [each.name for each in graph.inputs]
        bound = _Bound(
            {name: flow for name, flow in zip(names, flows, strict=False) if flow},
            {name: place for name, place in zip(names, handles, strict=False) if place is not None},
        )
        seeds = self._seeds.get(id(graph), {})
        for op in graph.get_operations():
            self._follow(op, bound, conditional)
            for each in op.outputs if seeds else ():
                if each.name in seeds:
                    bound.flows[each.name] = seeds[each.name]
        return [bound.flows.get(each.name, {}) for each in graph.outputs]

    def _follow(self, op: Operation, bound: _Bound, conditional: bool) -> None:
        if inner := graphs_of(op):
            self._enter(op, inner, bound, conditional)
            return
        names = [each.name for each in op.inputs]
        flows = [bound.flows.get(name, {}) for name in names]
        position = bound.handles.get(names[0]) if names else None
        if op.type == "IdentityN":
            bound.flows.update(zip((each.name for each in op.outputs), flows, strict=True))
        elif position is None:
            if any(flows) and (flow := _through(op, flows)):
                bound.flows.update((each.name, flow) for each in op.outputs)
                self._note_if_discarded(op, flow, bound)
        elif ops.kind_of(op.type) == "write":
            self._write(op, position, flows[1:], conditional)
        elif op.type == "Identity":
            bound.handles[op.outputs[0].name] = position
        elif op.outputs and position in self._stored:
            bound.flows[op.outputs[0].name] = self._stored[position]

    def _enter(self, op: Operation, inner: Sequence[Graph], bound: _Bound, conditional: bool) -> None:
        names = [None if each is None else each.name for each in inputs_for_function(op)]
        flows = [bound.flows.get(name or "", {}) for name in names]
        handles = [bound.handles.get(name or "") for name in names]
        is_branch = op.type in BRANCHES
        results = [self._read(each, flows, handles, conditional or is_branch) for each in inner]
        for output, *given in zip(op.outputs, *(results if is_branch else results[:1]), strict=False):
            bound.flows[output.name] = _merged(given)
        for output, position in zip(op.outputs, handles, strict=False) if op.type in LOOPS else ():
            if position is not None:
                bound.handles[output.name] = position

    def _write(self, op: Operation, position: int, flows: Sequence[Flow], conditional: bool) -> None:
        is_optimizer_op = "Apply" in op.type
        flow = _scaled(_merged(flows), -1 if is_optimizer_op or "Sub" in op.type else 1)
        if self._args[position] not in self._sources:
            self._stored[position] = _merged([self._stored.get(position, {}), flow])
        site = self._sites.of_stack(op.traceback or ())
        by_optimizer = bool(site.through & IN_OPTIMIZER)
        bounded = op.type == "AssignVariableOp" and _original(op.inputs[1]).op.type not in STEPS
        self.writes.append(
            PlannedWrite(position, op.type, site.line, by_optimizer, flow, bounded, conditional)
        )

    def _note_if_discarded(self, op: Operation, flow: Flow, bound: _Bound) -> None:
        if op.type not in STEPS or op.outputs[0].consumers():
            return
        reads = [
            each for each in (_original(given).op for given in op.inputs) if each.type == "ReadVariableOp"
        ]
        positions = [bound.handles.get(each.inputs[0].name) for each in reads]
        variables = {self._args[each] for each in positions if each is not None}
        line = self._sites.of_stack(op.traceback or ()).line
        self.discarded += [
            Discarded(each, line)
            for each in flow
            if line and isinstance(each, Gradient) and each.source in variables
        ]


def _through(op: Operation, flows: Sequence[Flow]) -> Flow:
    if op.type in ops.SHAPE_ONLY or op.type in ops.COMPARISONS:
        return {}
    if op.type in _NORMS and op.outputs[0].shape.rank == 0 != op.inputs[0].shape.rank:
        return {}
    if op.type in _KEEP_SIGN:
        return _merged(flows)
    if op.type in ("Neg", "Sub"):
        return _merged([*flows[:-1], _scaled(flows[-1], -1)])
    # A rate, or the root of a sum of squares, is taken to be positive.
    signed = [place for place, flow in enumerate(flows) if any(flow.values())]
    if op.type in ops.SCALINGS and len(signed) == 1:
        return _scaled(flows[signed[0]], _sign(op.inputs[1 - signed[0]]))
    return _scaled(_merged(flows), 0)


def _merged(flows: Iterable[Flow]) -> Flow:
    given = [each for each in flows if each]
    if len(given) == 1:
        return given[0]
    totals: Flow = {}
    for flow in given:
        for key, sign in flow.items():
            totals[key] = totals.get(key, 0) + sign
    return {key: (total > 0) - (total < 0) for key, total in totals.items()}


def _scaled(flow: Flow, factor: int) -> Flow:
    return flow if factor == 1 else {key: sign * factor for key, sign in flow.items()}


def _sign(tensor: Tensor) -> int:
    op = _original(tensor).op
    if op.type == "Neg":
        return -_sign(op.inputs[0])
    if op.type in ops.SCALINGS:
        return _sign(op.inputs[0]) * _sign(op.inputs[1])
    is_number = op.type == "Const" and tensor.shape.rank == 0 and tensor.dtype.is_floating
    return -1 if is_number and tf.make_ndarray(op.get_attr("value")) < 0 else 1


def _original(tensor: Tensor) -> Tensor:
    while tensor.op.type in ("Identity", "Cast"):
        tensor = tensor.op.inputs[0]
    return tensor
