"""A cause's statement about one step, before it is merged with others into a finding."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tapemagic.diagnose.flow import Flow, members
from tapemagic.report import ChainPoint, Severity
from tapemagic.syntax.modules import Modules, brief
from tapemagic.trace import Line, Node

Effect = Literal[
    "none", "raises", "partial", "zero", "non-finite", "vanishing", "exploding", "deliberate", "left-out"
]
SEVERITIES: dict[Effect, Severity] = {
    "none": "error",
    "raises": "error",
    "non-finite": "error",
    "partial": "warning",
    "zero": "warning",
    "vanishing": "warning",
    "exploding": "warning",
    "deliberate": "note",
    "left-out": "note",
}


@dataclass(frozen=True)
class Wording:
    label: str
    why: str
    fix: str
    related: tuple[tuple[str, Line], ...] = ()
    message: str | None = None  # in place of the one that the effect gives


@dataclass(frozen=True)
class Claim:
    cause: str
    effect: Effect
    sources: tuple[str, ...]
    line: Line
    wording: Wording
    nodes: tuple[int, ...] = ()  # the guilty ones; none where the call itself is at fault
    layer: tuple[str, ...] = ()  # tells apart the stock layers that one line runs
    runs: int = 1
    inferred: bool = False
    chain: tuple[ChainPoint, ...] = ()


class Scene:
    """A trace's flow together with the user's words for its parts."""

    def __init__(self, flow: Flow, modules: Modules) -> None:
        self.flow = flow
        self.trace = flow.trace
        self.nodes = flow.nodes
        self.modules = modules
        self.target = f"`{self.trace.target_name}`"

    def names(self, mask: int) -> tuple[str, ...]:
        return tuple(self.trace.sources[position].name for position in members(mask))

    def line(self, node: Node) -> Line:
        return node.line or self.trace.line

    def call(self, node: Node, *prefixes: str) -> ast.Call | None:
        """The call that made `node`, if the user wrote it out with one of these names."""
        line = self.line(node)
        return None if node.in_stock_layer else self.modules[line.filename].call_at(line, *prefixes)

    def code(self, node: Node) -> str | None:
        line = self.line(node)
        return brief(self.modules[line.filename].node_at(line))

    def statement(self, node: Node) -> ast.stmt | None:
        line = self.line(node)
        return self.modules[line.filename].statement_at(line.number)

    def assigned_name(self, node: Node) -> str | None:
        match self.statement(node):
            case ast.Assign(targets=[target, *_]) | ast.AugAssign(target=target):
                return (brief(target) or "").strip("()") or None
        return None

    def value_name(self, index: int) -> str | None:
        """What the user calls this value."""
        node = self.nodes[index]
        if self.flow.own[index]:
            return self.names(self.flow.own[index])[0]
        if node.kind == "read" and node.inputs:
            return self.value_name(node.inputs[0])
        return node.name or (self.assigned_name(node) or self.code(node) if node.line else None)

    def place(self, node: Node) -> str:
        """Names the layer, where the line alone does not show the op."""
        return f" in layer `{'/'.join(node.scope)}`" if node.in_stock_layer and node.scope else ""

    def claim(
        self,
        cause: str,
        effect: Effect,
        mask: int,
        wording: Wording,
        nodes: Sequence[int] = (),
        runs: int = 1,
    ) -> Claim:
        if not nodes:
            return Claim(cause, effect, self.names(mask), self.trace.line, wording)
        node = self.nodes[nodes[0]]
        layer = node.scope if node.in_stock_layer and cause != "outside-tape" else ()
        return Claim(
            cause,
            effect,
            self.names(mask),
            self.line(node),
            wording,
            tuple(nodes),
            layer,
            runs,
            node.inferred,
        )


def quoted(text: str | None, otherwise: str) -> str:
    return f"`{text}`" if text else otherwise


def listed(names: Sequence[str], room: int = 40) -> str:
    """As many names as fit in `room` characters, and at least one."""
    count = sum(length <= room for length in itertools.accumulate(len(name) + 4 for name in names))
    shown = names[: max(count, 1)]
    rest = f" and {len(names) - len(shown)} more" if len(shown) < len(names) else ""
    return ", ".join(f"`{name}`" for name in shown) + rest
