"""A copy adds up its replicas' tensors itself. A collective op that failed would abort the user's too."""

from __future__ import annotations

from collections import defaultdict

from tapemagic.record.compiled.side_copy.stripping import become
from tapemagic.tf.internals import Proto, graphs


def sum_across_replicas(function: Proto) -> None:
    """Where all replicas are in this function, each of them reduces the same things in the same order."""
    by_device: dict[str, list[Proto]] = defaultdict(list)
    for node in filter(_is_sum, function.node_def):
        by_device[node.device].append(node)
    if (
        len(by_device) < 2
        or len({len(each) for each in by_device.values()}) > 1
        or graphs.has_other_workers()
    ):
        return
    renamed = {}
    for group in zip(*by_device.values(), strict=True):
        parts = [node.input[0] for node in group]
        for node in group:
            become(node, "AddN", parts, "T")
            node.attr["N"].i = len(parts)
            renamed[f"{node.name}:data:0"] = f"{node.name}:sum:0"
    for node in function.node_def:
        node.input[:] = [renamed.get(each, each) for each in node.input]
    for result, name in list(function.ret.items()):
        function.ret[result] = renamed.get(name, name)


def _is_sum(node: Proto) -> bool:
    if node.op == "NcclAllReduce":
        return bool(node.attr["reduction"].s == b"sum")
    return node.op == "CollectiveReduceV2" and (node.attr["merge_op"].s, node.attr["final_op"].s) == (
        b"Add",
        b"Id",
    )
