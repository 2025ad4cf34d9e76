"""Tells which variables need no copy before a step, because holding their memory changes nothing.

TensorFlow gives a variable new memory before it writes to one that is held, which is much cheaper than a
copy of ours. But a holder can change the last bits of a sum: see `Definition.unshared`.
"""

from __future__ import annotations

from collections.abc import Iterator

from tapemagic import ops
from tapemagic.record.graphs.functions import CALLS, graphs_of
from tapemagic.record.internals import Operation, Tensor

# Their result never takes over an input's memory, whatever Grappler makes of them.
_READERS = (ops.MIXERS - {"Einsum"}) | {
    "Conv2DBackpropInput",
    "Conv3DBackpropInputV2",
    "DepthwiseConv2dNativeBackpropInput",
    "Shape",
    "ShapeN",
}


def may_share(handle: Tensor) -> bool:
    """Whether every run writes the variable, so that no later one sees its memory, and no sum can get it."""
    is_written = False
    for op in _users(handle):
        if op is not None and ops.kind_of(op.type) == "write":
            is_written = True
        elif op is None or op.type != "ReadVariableOp" or not all(map(_only_reads, _users(op.outputs[0]))):
            return False
    return is_written


def _only_reads(op: Operation | None) -> bool:
    if op is not None and op.type == "Cast":
        return bool(op.inputs[0].dtype != op.outputs[0].dtype)
    return op is not None and (op.type in _READERS or (op.type == "Einsum" and len(op.inputs) > 1))


def _users(tensor: Tensor) -> Iterator[Operation | None]:
    """In called functions too, but not in loops or branches. None where a function returns the tensor."""
    if any(each is tensor for each in tensor.graph.outputs):
        yield None
    for op in tensor.consumers():
        if op.type == "Identity":
            yield from _users(op.outputs[0])
        elif op.type in CALLS and (inner := graphs_of(op)):
            for given, received in zip(op.inputs, inner[0].inputs, strict=False):
                yield from _users(received) if given is tensor else ()
        else:
            yield op
