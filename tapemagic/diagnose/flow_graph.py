"""Folds a trace's ops into the user's statements and Keras layers."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal

from tapemagic.diagnose.claims import Scene
from tapemagic.diagnose.findings import locate
from tapemagic.diagnose.history import as_measure
from tapemagic.report import Finding, FlowEdge, FlowNode, Measure
from tapemagic.trace import Node, Readings

_TARGET = "target"
_STOPS_NOTHING = ("non-finite", "zero-gradient", "vanishing", "exploding")


class FlowGraph:
    """`blame` pairs each finding with its guilty nodes; it has none where a source itself is at fault."""

    def __init__(
        self, scene: Scene, readings: Readings, lost: int, blame: Sequence[tuple[Finding, tuple[int, ...]]]
    ) -> None:
        self._scene = scene
        self._flow = scene.flow
        self._readings = readings
        self._lost = lost
        self._blame = blame
        self._group: dict[int, str] = {}
        self._members: dict[str, list[int]] = defaultdict(list)
        self._assign_groups()

    def nodes(self) -> tuple[FlowNode, ...]:
        scene, trace = self._scene, self._scene.trace
        found: dict[str, list[str]] = defaultdict(list)
        for finding, guilty in self._blame:
            groups = [self._group[index] for index in guilty if index in self._group]
            if not guilty:
                groups = [
                    source_id(position)
                    for position, each in enumerate(trace.sources)
                    if each.name in finding.sources
                ]
            for group in dict.fromkeys(groups):
                found[group].append(finding.id)

        nodes = []
        for position, source in enumerate(trace.sources):
            node, name = scene.nodes[source.node], source_id(position)
            norm = as_measure(self._readings.norms[position])
            is_live = not self._lost >> position & 1
            nodes.append(
                FlowNode(
                    name,
                    "source",
                    source.name,
                    is_live,
                    None,
                    _owner(node, source.name),
                    1,
                    node.shape,
                    node.dtype,
                    norm,
                    _distinct(found[name]),
                )
            )
        nodes += [
            self._statement(name, members, _distinct(found[name])) for name, members in self._members.items()
        ]
        last = scene.nodes[trace.targets[0]] if trace.targets else None
        location = locate(trace.line, scene.modules)
        nodes.append(
            FlowNode(
                _TARGET,
                "target",
                trace.target_name,
                True,
                location,
                shape=last and last.shape,
                dtype=last and last.dtype,
            )
        )
        return tuple(nodes)

    def edges(self) -> tuple[FlowEdge, ...]:
        flow, cut_by = self._flow, self._cut_exits()
        sizes: dict[tuple[str, str, Literal["live", "cut", "dead"], str | None], list[float]] = defaultdict(
            list
        )
        links = [(given, index) for index in self._group for given in flow.nodes[index].inputs]
        for given, index in [*links, *((target, None) for target in flow.trace.targets)]:
            end = _TARGET if index is None else self._group[index]
            is_live = index is None or (flow.gets_gradient[index] and given in flow.carrying[index])
            for start in self._starts(given):
                is_source = start != self._group.get(given)
                finding = cut_by.get(start if is_source else given)
                if finding and (is_source or not (is_live and flow.live[given])):
                    state: Literal["live", "cut", "dead"] = "cut"
                else:
                    state, finding = "live" if is_live else "dead", None
                if start != end:
                    sizes[start, end, state, finding] += self._passed(given, index) if state == "live" else []
        return tuple(
            FlowEdge(start, end, state, _largest(norms), finding)
            for (start, end, state, finding), norms in sizes.items()
        )

    def _assign_groups(self) -> None:
        flow, names = self._flow, dict[object, str]()
        guilty = {index for _, nodes in self._blame for index in nodes}
        anything_reaches = flow.at_targets(flow.reach)
        for index, node in enumerate(flow.nodes):
            if anything_reaches:
                is_shown = flow.feeds_target[index] and any(flow.reach[given] for given in node.inputs)
            else:  # show what the target was computed from instead
                is_shown = flow.feeds_target[index] and node.real and bool(node.inputs)
            if not (is_shown or index in guilty):
                continue
            earlier = next((self._group[given] for given in node.inputs if given in self._group), None)
            if node.line is None and earlier:
                self._group[index] = earlier
            else:
                line = self._scene.line(node)
                key = (
                    (node.scope,)
                    if self._is_layer(node)
                    else (node.scope, line.filename, self._first_line(node))
                )
                self._group[index] = names.setdefault(key, f"n{len(names)}")
            self._members[self._group[index]].append(index)

    def _first_line(self, node: Node) -> int:
        statement = self._scene.statement(node)
        return (
            statement.lineno
            if statement and not hasattr(statement, "body")
            else self._scene.line(node).number
        )

    def _is_layer(self, node: Node) -> bool:
        trace, line = self._scene.trace, self._scene.line(node)
        in_fit = trace.stock_call and (line.filename, line.number) == (trace.line.filename, trace.line.number)
        return in_fit or (node.in_stock_layer and bool(node.scope))

    def _statement(self, name: str, members: list[int], findings: tuple[str, ...]) -> FlowNode:
        nodes = [self._flow.nodes[index] for index in members]
        last, line = nodes[-1], self._scene.line(nodes[-1])
        location = locate(line, self._scene.modules)
        if self._is_layer(last):
            label, group = (last.scope[-1], last.scope[:-1]) if last.scope else ("Keras loss", ())
        else:
            first = self._scene.modules[line.filename].text(self._first_line(last)).strip()
            label, group = first or last.op, last.scope or ((line.function,) if line.function else ())
        # A run of a statement may repeat an op, but it makes its rarest op only once.
        counts = Counter((node.op, node.line) for node in nodes if not node.repeat and node.kind != "join")
        backflow = self._readings.backflow
        return FlowNode(
            id=name,
            kind="layer" if self._is_layer(last) else "statement",
            label=label,
            live=any(self._flow.gets_gradient[index] and self._flow.carrying[index] for index in members),
            location=location,
            group=group,
            runs=counts[last.op, last.line]
            if counts.get((last.op, last.line), 0) <= min(counts.values(), default=1) + 1
            and counts.get((last.op, last.line))
            else min(counts.values(), default=1),
            shape=last.shape,
            dtype=last.dtype or None,
            norm=next(
                (as_measure(backflow[index].received) for index in reversed(members) if index in backflow),
                None,
            ),
            findings=findings,
        )

    def _starts(self, index: int) -> list[str]:
        sources = (
            [source_id(position) for position, node in enumerate(self._flow.source_nodes) if node == index]
            if self._flow.own[index]
            else []
        )
        return sources + ([self._group[index]] if index in self._group else [])

    def _cut_exits(self) -> dict[int | str, str]:
        """The finding for each cut node, for what follows it in the same statement, and for each unwatched source."""
        found: dict[int | str, str] = {}
        for finding, guilty in self._blame:
            if finding.cause in _STOPS_NOTHING or finding.cause == "left-out":
                continue
            if not guilty and finding.severity == "error":
                sources = enumerate(self._scene.trace.sources)
                found.update(
                    {
                        source_id(position): finding.id
                        for position, each in sources
                        if each.name in finding.sources
                    }
                )
            pending = [index for index in guilty if index in self._group and index not in found]
            while pending and finding.severity != "note":
                index = pending.pop()
                found[index] = finding.id
                group = self._group[index]
                pending += [
                    each
                    for each in self._flow.consumers[index]
                    if self._group.get(each) == group and each not in found
                ]
        return found

    def _passed(self, given: int, index: int | None) -> list[float]:
        backflow = self._readings.backflow
        if index in backflow and given in backflow[index].passed:
            return [backflow[index].passed[given]]
        if (
            self._flow.own[given]
            and (norm := self._readings.norms[self._flow.source_nodes.index(given)]) is not None
        ):
            return [norm]
        return [backflow[given].received] if given in backflow else []


def source_id(position: int) -> str:
    return f"s{position}"


def _owner(node: Node, name: str) -> tuple[str, ...]:
    """The layers that hold a Keras variable, by its path."""
    return tuple(name.split("/")[:-1]) if node.kind == "variable" and node.name and "/" in node.name else ()


def _distinct(items: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items))


def _largest(norms: list[float]) -> Measure:
    return as_measure(max(norms, key=lambda norm: math.inf if math.isnan(norm) else norm, default=None))
