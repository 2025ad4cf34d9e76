"""What a compiled function's graph shows of its effects, without running it."""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from tapemagic.record.compiled.runs import RunningCall
from tapemagic.record.graphs.functions import all_ops, graphs_of, inputs_for_function
from tapemagic.tf import ops
from tapemagic.tf.internals import CompiledFunction, Graph, Tensor, graphs
from tapemagic.trace import Action

_SPARSE_ACCESS = ("ResourceGather", "ResourceScatter", "ResourceSparseApply")


def written_inputs(graph: Graph) -> list[int]:
    """The positions of the variables that the function changes."""
    handles = {each.name: position for position, each in enumerate(graph.inputs) if each.dtype == tf.resource}
    written = set()
    for op in graph.get_operations() if handles else ():
        changed = [op.inputs[0]] if ops.kind_of(op.type) == "write" else []
        for inner in graphs_of(op):
            given = inputs_for_function(op)
            changed += [given[position] for position in written_inputs(inner) if position < len(given)]
        written |= {handles[each.name] for each in changed if each is not None and each.name in handles}
    return sorted(written)


def actions_of(graph: Graph, trains: bool) -> set[Action]:
    """Without a gradient call, its writes are taken for those of layers and metrics."""
    found = set(filter(None, (ops.action_of(op.type) for op in all_ops(graph))))
    return found if trains else {"keeps-state" if each == "writes" else each for each in found}


def returned(function: CompiledFunction) -> dict[str, int]:
    """The position among the results of each tensor that is one, by name."""
    found = {}
    for position, tensor in enumerate(_results(function)):
        found[tensor.name] = position
        while tensor.op.type == "Identity":
            tensor = tensor.op.inputs[0]
            found[tensor.name] = position
    return found


def watched_results(function: CompiledFunction, calls: Sequence[RunningCall]) -> list[int]:
    """The results in which a NaN would show: the scalars, and the gradients."""
    places = returned(function)
    gradients = [each for call in calls if not call.path for each in call.call.gradients or () if each]
    scalars = [at for at, each in enumerate(_results(function)) if _is_number(each)]
    return sorted({*scalars, *(places[each.values] for each in gradients if each.values in places)})


def uses_gradients(outermost: Graph, running: RunningCall) -> bool:
    """Whether the call's gradients, if it has any, go into a result or an effect."""
    graph = running.graph_in(outermost)
    results = {each.op for each in graph.outputs}
    names = [each.values for each in running.call.gradients or () if each and each.values]
    pending, seen = [graph.get_tensor_by_name(each) for each in names], set()
    while pending:
        for op in pending.pop().consumers():
            if op in results or graphs.is_stateful(op):
                return True
            if op not in seen:
                seen.add(op)
                pending += op.outputs
    return not names


def has_sparse_access(graph: Graph) -> bool:
    """Such a step may touch far fewer bytes than its variables hold."""
    return any(op.type.startswith(_SPARSE_ACCESS) for op in all_ops(graph))


def has_backward_ops(graph: Graph) -> bool:
    return any(map(graphs.has_backward_name, all_ops(graph)))


def _results(function: CompiledFunction) -> Sequence[Tensor]:
    """Its graph has more once it was called under a tape."""
    return list(function.graph.outputs[: len(function.function_type.flat_outputs)])


def _is_number(tensor: Tensor) -> bool:
    return bool(tensor.dtype.is_floating and tensor.shape.rank == 0)
