"""Two traces of one function have the same ops in the same order, but not always the same names."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from tapemagic.record.graphs.notes import Gradient, GraphCall, Symbol
from tapemagic.record.history.values import Value
from tapemagic.tf.internals import Graph


class Renaming:
    def __init__(self, seen: Graph, running: Graph) -> None:
        pairs = zip(seen.get_operations(), running.get_operations(), strict=False)
        self._ops = {one.name: other.name for one, other in pairs}

    def name(self, op_or_tensor: str) -> str:
        """What the graph that runs calls an op or a tensor of the graph that was seen being traced."""
        op, colon, index = op_or_tensor.partition(":")
        return str(self._ops.get(op, op) + colon + index)

    def call(self, call: GraphCall) -> GraphCall:
        name = self.name
        return dataclasses.replace(
            call,
            targets=self._tensors(call.targets),
            sources=self._tensors(call.sources),
            scale=call.scale and name(call.scale),
            gradients=call.gradients
            and [
                each and Gradient(name(each.values), each.indices and name(each.indices))
                for each in call.gradients
            ],
            blocked={name(op): inputs for op, inputs in call.blocked.items()},
            backflow={
                name(op): (list(map(name, received)), [each and name(each) for each in passed])
                for op, (received, passed) in call.backflow.items()
            },
        )

    def _tensors(self, tensors: Sequence[Value | Symbol]) -> list[Value | Symbol]:
        return [
            each._replace(name=self.name(each.name)) if isinstance(each, Symbol) else each for each in tensors
        ]
