"""The nodes of a Trace while they are gathered, from eager values and graph ops alike."""

from __future__ import annotations

from tapemagic.record.history.values import Site, Tape
from tapemagic.record.lines.sites import IN_LAYER
from tapemagic.tf.registry import gradient_kind
from tapemagic.trace import Node


class Nodes(list[Node]):
    def add(self, node: Node) -> int:
        """Marks an op that TensorFlow cannot differentiate, and gives the node's position."""
        if node.kind == "op" and node.inputs:
            kind = gradient_kind(node.op)
            if kind != "some" or not (node.real or node.is_handle):
                node = node._replace(
                    blocked=tuple(range(len(node.inputs))), unregistered=kind == "unregistered" and node.real
                )
        self.append(node)
        return len(self) - 1

    def change(self, position: int, **fields: object) -> None:
        self[position] = self[position]._replace(**fields)  # type: ignore[arg-type]


def placed(op: str, site: Site | None, tape: Tape, tapes: tuple[Tape, ...], clock: int) -> Node:
    """A node that says only where and when its op ran. `tapes` were recording, and `tape` is the call's."""
    timing = tape.timing(tapes, clock)
    return Node(
        "op",
        op,
        (),
        site.line if site else None,
        None,
        "",
        timing,
        clock,
        in_stock_layer=bool(site and site.through & IN_LAYER),
        library_call=site.library_call if site else None,
        callers=site.callers if site else (),
        on_other_tape=timing != "recorded" and tape.follows_one_of(tapes),
    )
