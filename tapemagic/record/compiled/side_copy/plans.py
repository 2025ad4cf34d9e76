"""Which tensors of a gradient call are measured. A plan holds only names, so it can key a cache."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from tapemagic.record.compiled.runs import RunningCall
from tapemagic.record.compiled.side_copy.definitions import is_inexact
from tapemagic.record.graphs.calls import Link
from tapemagic.record.graphs.functions import CALLS, LOOPS, behind_identities, graphs_of
from tapemagic.record.graphs.notes import Gradient, GraphCall, Symbol
from tapemagic.tf import measure, ops
from tapemagic.tf.internals import Graph, Operation, Tensor

_LARGE = 600  # ops in a backward pass; past this, only the ops that can harm a gradient are measured
_MOST_STATES = 4
_MOST_TERMS = 48

# A close look takes in the whole backward pass. A bare one reads nothing that the real step may have pruned.
Detail = Literal["close", "light", "bare"]


class Activation(NamedTuple):
    op: str
    result: str
    units: int


class BackwardLoop(NamedTuple):
    op: str
    states: tuple[tuple[str, int], ...]  # each forward result, and its gradient's place among the variables


class ProbePlan(NamedTuple):
    path: tuple[Link, ...]
    repeats: bool  # the call lies in a loop or a branch, so a run may take any number of steps
    gradients: tuple[tuple[int, Gradient], ...]  # by the source's position
    scale: tuple[str, ...]  # the loss scale, if there is one
    targets: tuple[str, ...] = ()
    is_loss_unscaled: bool = False  # `targets` lie before the scaling, which may overflow in float16
    scalars: tuple[str, ...] = ()
    means: tuple[str, ...] = ()  # vectors that are added
    flows: tuple[str, ...] = ()  # gradients inside the backward pass
    values: tuple[str, ...] = ()  # forward values
    activations: tuple[Activation, ...] = ()
    loops: tuple[BackwardLoop, ...] = ()

    def at(self, detail: Detail) -> ProbePlan:
        bare = ProbePlan(self.path, self.repeats, self.gradients, self.scale)
        light = self._replace(flows=(), values=(), activations=(), loops=())
        return {"close": self, "light": light, "bare": bare}[detail]


def plan_for(running: RunningCall, outermost: Graph) -> ProbePlan:
    call, graph, repeats = running.call, outermost, False
    for link in running.path:
        op = graph.get_operation_by_name(link.op)
        graph, repeats = graphs_of(op)[link.function], repeats or op.type not in CALLS
    tensor = graph.get_tensor_by_name
    targets = [
        tensor(each.name) for each in call.targets if isinstance(each, Symbol) and each.graph == call.graph
    ]
    targets = [each for each in targets if is_inexact(each.dtype)]
    scaled = [each.op.inputs for each in targets if each.op.type == "Mul"]
    unscaled = [loss for loss, factor in scaled if factor.name == call.scale and len(targets) == 1]
    flows: list[str | None] = []
    values: list[str] = []
    activations = []
    forward = [graph.get_operation_by_name(name) for name in call.backflow]  # the last one first
    for op, (received, passed) in zip(forward, call.backflow.values(), strict=True):
        if op.type in measure.ACTIVATIONS and (units := _units(op.outputs[0])):
            activations.append(Activation(op.type, op.outputs[0].name, units))
        if len(call.backflow) <= _LARGE or op.type not in ops.TAME - ops.MIXERS - ops.GATES:
            flows += [*received, *passed]
            values += [each.name for each in (*op.outputs[:1], *op.inputs) if is_inexact(each.dtype)]
    values += [each.name for each in targets]
    overflowing = {call.scale, targets[0].name} if unscaled else set()  # on purpose, so they are no evidence
    return ProbePlan(
        running.path,
        repeats,
        gradients=tuple(
            (position, each)
            for position, each in enumerate(call.gradients or ())
            if each and each.values and is_inexact(tensor(each.values).dtype)
        ),
        scale=(call.scale,) if call.scale else (),
        targets=tuple(each.name for each in unscaled or targets),
        is_loss_unscaled=bool(unscaled),
        scalars=_last(0, [*_near(targets), *(each for op in forward for each in op.inputs)]),
        means=_last(1, [each for op in forward if op.type in ops.SUMS for each in op.inputs]),
        flows=tuple(dict.fromkeys(filter(None, flows))),
        values=tuple(each for each in dict.fromkeys(values) if each not in overflowing),
        activations=tuple(activations),
        loops=tuple(_backward_loops(graph, call)),
    )


def _units(result: Tensor) -> int | None:
    return result.shape[-1] if (result.shape.rank or 0) > 1 and result.dtype.is_floating else None


def _near(targets: Sequence[Tensor]) -> list[Tensor]:
    """The targets and the scalars that they are made of, also those of a term that gets no gradient."""
    found, seen = list(targets), set()
    for tensor in found:
        if tensor.op not in seen and (tensor.shape.rank == 0 or tensor.op.type == "Pack"):
            seen.add(tensor.op)
            found += tensor.op.inputs
    return found


def _last(rank: int, tensors: Sequence[Tensor]) -> tuple[str, ...]:
    """Those nearest to the target, among which are the terms of a loss."""
    names = (each.name for each in tensors if each.shape.rank == rank and each.dtype.is_floating)
    return tuple(dict.fromkeys(names))[:_MOST_TERMS]


def _backward_loops(graph: Graph, call: GraphCall) -> Iterator[BackwardLoop]:
    for name, (_, passed) in call.backflow.items():
        forward = graph.get_operation_by_name(name)
        gradients = list(_state_gradients(forward, passed))[:_MOST_STATES] if forward.type in LOOPS else []
        if gradients:
            yield BackwardLoop(
                gradients[0][1].op.name, tuple((state, each.value_index) for state, each in gradients)
            )


def _state_gradients(forward: Operation, passed: Sequence[str | None]) -> Iterator[tuple[str, Tensor]]:
    """Each result that the loop changes from round to round, with the backward loop's result for it."""
    body = graphs_of(forward)[0]
    for result, before, after, name in zip(forward.outputs, body.inputs, body.outputs, passed, strict=False):
        if name and before.dtype.is_floating and behind_identities(after) is not before:
            gradient = behind_identities(forward.graph.get_tensor_by_name(name))
            if gradient.op.type in LOOPS:
                yield result.name, gradient
