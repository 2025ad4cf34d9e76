"""The ops that run other graphs: calls, branches and loops."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tapemagic.tf import internals
from tapemagic.tf.internals import Graph, Operation, Tensor

CALLS = frozenset({"PartitionedCall", "StatefulPartitionedCall"})
LOOPS = frozenset({"While", "StatelessWhile"})
BRANCHES = frozenset({"If", "StatelessIf", "Case", "StatelessCase"})
# AutoGraph runs the body of `for batch in dataset` in these. No gradient passes through them.
DATASET_LOOPS = frozenset({"ScanDataset", "ReduceDataset"})
_RUN_FUNCTIONS = CALLS | LOOPS | BRANCHES | DATASET_LOOPS


def token_of(py_function: Operation) -> str:
    return str(py_function.get_attr("token").decode())


def function_attrs(op_type: str, attrs: Any) -> list[Any]:
    """The attributes that name the functions of a call, a branch or a loop. A loop's body comes first."""
    if op_type in CALLS or op_type in DATASET_LOOPS:
        return [attrs["f"].func]
    if op_type in LOOPS:
        return [attrs["body"].func, attrs["cond"].func]
    if op_type.endswith("If"):
        return [attrs["then_branch"].func, attrs["else_branch"].func]
    return list(attrs["branches"].list.func)


def graphs_of(op: Operation) -> list[Graph]:
    if op.type not in _RUN_FUNCTIONS:
        return []
    functions = [
        internals.function_in(op.graph, each.name) for each in function_attrs(op.type, op.node_def.attr)
    ]
    # An old `Defun`, as in `ctc_loss`, keeps no graph. Its op is then read like any other.
    graphs = [getattr(function, "graph", None) for function in functions]
    return [] if None in graphs else graphs


def all_ops(graph: Graph) -> Iterator[Operation]:
    for op in graph.get_operations():
        yield op
        for inner in graphs_of(op):
            yield from all_ops(inner)


def inputs_for_function(op: Operation) -> list[Any]:
    """With None for each argument that a dataset supplies."""
    if op.type in DATASET_LOOPS:
        captured = list(op.inputs)[len(op.inputs) - len(op.get_attr("Targuments")) :]
        return [None] * (len(graphs_of(op)[0].inputs) - len(captured)) + captured
    return list(op.inputs)[1 if op.type in BRANCHES else 0 :]


def behind_identities(tensor: Tensor) -> Tensor:
    while tensor.op.type == "Identity":
        tensor = tensor.op.inputs[0]
    return tensor
