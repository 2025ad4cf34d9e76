"""Infers from the source text how a tensor that predates the recording was made from a source."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import tensorflow as tf

from tapemagic.record import objects
from tapemagic.record.earlier_cells import pipelines
from tapemagic.record.earlier_cells.holders import Holders, holders_among
from tapemagic.record.history.values import Value
from tapemagic.record.lines.sites import is_user_file, line_of
from tapemagic.record.live.frames import live_contexts, running_files
from tapemagic.record.live.libraries import calls_array_library
from tapemagic.record.live.start import start_of
from tapemagic.record.state import State
from tapemagic.source import definitions
from tapemagic.source.context import Context
from tapemagic.source.modules import callee_name
from tapemagic.source.values import MISSING, attribute_of
from tapemagic.source.walk import Step, Walker
from tapemagic.tf import internals
from tapemagic.tf.internals.frame_locals import locals_of
from tapemagic.trace import Kind, Line

_MOST_FRAMES = 6
_COPIES = frozenset(
    {"identity", "convert_to_tensor", "read_value", "value", "constant", "cast", "copy", "deepcopy"}
)
_INTO_DATASET: tuple[Kind, str] = ("exit", "TensorDataset")
_CUTS: dict[str, tuple[Kind, str]] = {
    **dict.fromkeys(("numpy", "predict", "predict_on_batch", "get_weights", "float"), ("exit", "numpy")),
    **dict.fromkeys(("argmax", "argmin", "argsort", "categorical", "int"), ("op", "ArgMax")),
    **dict.fromkeys(("from_tensor_slices", "from_tensors"), _INTO_DATASET),
    "stop_gradient": ("stop", "StopGradient"),
    "Variable": ("create", "AssignVariableOp"),
}


class Cut(NamedTuple):
    kind: Kind
    op: str
    line: Line


class Route(NamedTuple):
    """What lies between the expression being looked at and the tensor."""

    first_step: Line | None = None
    computes: bool = False
    cut: Cut | None = None
    callers: tuple[Line, ...] = ()  # of `first_step`, innermost first


class Inference(NamedTuple):
    uses: list[tuple[Value, Route]]
    has_other_data: bool


class EarlierCode:
    def __init__(self, state: State, sources: Sequence[Value]) -> None:
        self._state = state
        self._sources = {id(source.tensor()): source for source in sources if source.tensor() is not None}
        self._start = start_of(state)

    def infer(self, leaf: Value) -> Inference:
        self._uses: dict[tuple[Value, Route], None] = {}
        self._has_other_data = False
        self._leaf = leaf
        self._maps: set[ast.Call] = set()
        walker: Walker[Route] = Walker(self._state.modules, running_files(self._contexts), is_user_file)
        self._walker = walker
        starts = next(filter(None, self._ways_back(leaf, walker)), [])
        walker.walk(starts, self._visit)
        uses = list(self._uses)
        if uses and pipelines.is_handle(leaf.dtype):  # whichever function made the dataset
            made = Cut(*_INTO_DATASET, starts[0].context.module.line_of(starts[0].node))
            uses = [(source, route._replace(cut=route.cut or made)) for source, route in uses]
        return Inference(uses, self._has_other_data)

    @cached_property
    def _contexts(self) -> list[Context]:
        """From the frame in which the check began, outwards. A cell's check begins in none."""
        frames = list(self._state.sites.user_frames())
        begins = [depth for depth, frame in enumerate(frames) if id(frame) == self._start.frame]
        return live_contexts(self._state, frames[begins[0] :][:_MOST_FRAMES]) if begins else []

    @cached_property
    def _globals(self) -> Mapping[str, object]:
        return self._contexts[0].globals if self._contexts else self._state.modules.workspace.namespace()

    @cached_property
    def _holders(self) -> Holders:
        """A name that the checked code has bound since says nothing of what earlier code bound to it."""
        names = {**self._globals, **(self._contexts[0].values if self._contexts else {})}
        return holders_among(
            {name: each for name, each in names.items() if self._start.ids.get(name) == id(each)}
        )

    def _ways_back(self, leaf: Value, walker: Walker[Route]) -> Iterator[list[Step[Route]]]:
        """Where its making may be found, the surest first."""
        if (
            leaf.kind == "constant"
            and (array := self._start.arrays.get(leaf.detail))
            and array[1]() is not None
        ):
            yield self._bound(array[0], None, walker)
        if leaf.kind == "constant" and leaf.site:
            yield [replace(each, state=Route()) for each in self._start.entries.get(leaf.site, ())]
        if named := self._start.tensors.get(leaf):
            yield self._bound(*named, walker)
        held = leaf.tensor()
        if leaf.kind == "variable" and (variable := internals.variable_of(held)) is not None:
            held = variable
        if held is None or leaf.kind == "constant":
            return
        for root, keys, owner in self._holders.find(held) or ():
            steps = (
                self._bound(root, None, walker)
                if owner is None
                else walker.of_attribute(owner, root, self._globals, Route())
            )
            yield [part for step in steps for part in walker.narrowed(replace(step, member=keys))]
            if not any(isinstance(key, str) and key.startswith("_") for key in keys):
                yield steps  # a container that was made as a whole
        if self._state.provenance.has_forgotten:
            yield self._forgotten(held, walker)

    def _bound(self, name: str, cell: int | None, walker: Walker[Route]) -> list[Step[Route]]:
        """What gave a name the value that it had when the check, or that of `cell`, began."""
        if not (self._contexts and self._start.line):
            return walker.of_global(name, self._globals, Route(), cell)
        context = self._contexts[0]
        return list(
            walker.of_name(name, context.module.statement_at(self._start.line.number), context, Route())
        )

    def _forgotten(self, held: object, walker: Walker[Route]) -> list[Step[Route]]:
        """For a tensor that the checked code made so long ago that its history was dropped."""
        for frame in self._state.sites.user_frames():
            for name, value in locals_of(frame).items():
                if value is held and objects.is_public(name):
                    context = live_contexts(self._state, [frame])[0]
                    use = context.module.statement_at(line_of(frame, None).number)
                    if definitions.assigns(context.module, context.scope, name):
                        return list(walker.of_name(name, use, context, Route()))
        return []

    def _visit(self, step: Step[Route]) -> Route | None:
        node, context, route = step.node, step.context, step.state
        here, callers = context.module.line_of(node), context.calls[::-1]
        if isinstance(node, ast.Call):
            return self._visit_call(node, context, route, here)
        if isinstance(node, ast.Compare):
            return Route(here, True, route.cut or Cut("op", "Greater", here), callers)
        if isinstance(node, ast.BinOp | ast.UnaryOp):
            return Route(here, True, route.cut, callers)
        if isinstance(node, ast.Attribute) and node.attr == "losses":
            weights = _weights_of(context.evaluate(node.value))
            regularised = [each for each in weights if getattr(each, "regularizer", None)]
            self._note_uses(regularised, Route(here, True, route.cut, callers))
        found = context.evaluate(node)
        held = objects.tensors_in(found)
        if self._note_uses(
            held, route if route.first_step else route._replace(first_step=here, callers=callers)
        ):
            return None
        if any(not objects.is_a(each, tf.Tensor) for each in held) or (
            found is MISSING and isinstance(node, ast.Name)
        ):
            self._has_other_data = True
        return None if objects.is_layer(found) else route

    def _visit_call(self, call: ast.Call, context: Context, route: Route, here: Line) -> Route:
        if self._walker.callees.of_call(call, context):
            return route
        if call not in self._maps and pipelines.is_map(context, call):
            self._maps.add(call)
            self._visit_map(call, context, route, here)
        name, code = callee_name(call), ast.unparse(call.func)
        cut = Cut(*_CUTS[name], here) if name in _CUTS else None
        if cut is None and calls_array_library(context, call):
            cut = Cut("exit", "buffer", here)
        # A step with no gradient of its own hides the cuts behind it.
        keep = route.cut and not (cut and cut.op == "ArgMax")
        route = Route(
            here,
            route.computes or not (name in _COPIES or name in _CUTS),
            route.cut if keep else cut,
            context.calls[::-1],
        )
        self._has_other_data |= "random" in code or name in ("constant", "convert_to_tensor")
        owner = call.func.value if isinstance(call.func, ast.Attribute) and name in _CUTS else call.func
        if objects.is_layer(layer := context.evaluate(owner)):
            self._has_other_data = True
            self._note_uses(_weights_of(layer), route)
        return route

    def _visit_map(self, call: ast.Call, context: Context, route: Route, here: Line) -> None:
        """The function's own lines run later, within the pipeline, so this call stands for them."""
        inside = Route(here, True, route.cut or Cut("exit", "MapDataset", here), context.calls[::-1])
        others, self._uses = self._uses, {}
        for node, scope in pipelines.mapped_code(context, call, self._walker.callees):
            self._note_uses(_weights_of(scope.evaluate(node)), inside)
            self._walker.walk([Step(node, scope, inside)], self._visit)
        others.update({(source, inside): None for source, _ in self._uses})
        self._uses = others

    def _note_uses(self, held: Sequence[object], route: Route) -> bool:
        tensors = [internals.differentiated_parts(each)[0] for each in held]
        made = self._leaf.tensor()
        # A tensor cannot have been made from a younger one: the name has been rebound since.
        used = [
            self._sources[id(each)]
            for each in tensors
            if id(each) in self._sources
            and self._sources[id(each)].clock <= self._leaf.clock
            and (made is None or internals.tensor_id(each) < internals.tensor_id(made))
        ]
        self._uses.update({(source, route): None for source in used})
        return any(id(each) in self._sources for each in tensors)


def _weights_of(layer: object) -> Sequence[object]:
    weights = attribute_of(layer, "weights") if objects.is_layer(layer) else None
    return weights if isinstance(weights, list) else ()
