"""Finds the tensors that Python data was made from.

A walk costs far more than an op. So each site keeps the places where its walk ended, and a loop only looks
at what those places did last. A plan holds until a new site runs.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence

from tapemagic.record import objects
from tapemagic.record.history.values import Site, Value
from tapemagic.record.lines.sites import IN_KERAS
from tapemagic.record.live.frames import innermost_frames, live_contexts
from tapemagic.record.live.start import start_of
from tapemagic.record.numpy.search import Leaves, Route, Search, last_act, read_by_numpy, values_at
from tapemagic.record.state import State
from tapemagic.source.context import Context, operands
from tapemagic.source.walk import Step


class ArrayOrigins:
    def __init__(self, state: State) -> None:
        self._state = state
        self._plans: dict[tuple[Site, Leaves], Route] = {}
        self._from_tensors: set[Site] = set()

    def are_none(self, site: Site) -> bool:
        """A quick yes where the site's data came from no tensor before."""
        plan = self._plan(site, False)
        return plan is not None and not (plan.ran or plan.named)

    def reads_earlier_tensor(self, site: Site) -> bool:
        """Whether an unrecorded cell made the site's data of a tensor, as `float(scale)` does."""
        return site in self._from_tensors

    def of_operands(
        self, site: Site, is_array: bool, only: ast.expr | None = None, leaves_at: Leaves = False
    ) -> Sequence[Value]:
        """What the operands of the running expression, or `only` one of them, were made from."""
        state = self._state
        if (plan := self._plan(site, leaves_at)) and (found := self._follow(plan)) is not None:
            return found
        contexts = live_contexts(state, innermost_frames(state))
        node = state.modules[site.line.filename].node_at(site.line) if site.line else None
        search = Search(state, contexts)
        if node is not None and contexts:
            starts = [only] if only else operands(node)
            search.walk(Step(each, contexts[0], leaves_at) for each in starts)
            if is_array and site.through & IN_KERAS:
                search.follow_callbacks(node, contexts[0])
        if search.entries:
            start_of(state).entries[site] = search.entries
            if any(map(_names_a_tensor, search.entries)):
                self._from_tensors.add(site)
        if search.plan.repeatable:
            self._plans[site, leaves_at] = search.plan
        return list(search.found)

    def of_result(self, function: object, args: Sequence[object]) -> Sequence[Value]:
        search = Search(self._state, [])
        search.walk(search.walker.of_result(function, args, False))
        return list(search.found)

    def _plan(self, site: Site, leaves_at: Leaves) -> Route | None:
        plan = self._plans.get((site, leaves_at))
        return plan if plan and plan.known_sites == len(self._state.sites.all) else None

    def _follow(self, plan: Route) -> list[Value] | None:
        """None where an expression did something else this time, so that the walk would go another way."""
        state = self._state
        found: list[Value] = []
        for each in plan.ran:
            made, has_left = last_act(each.sites)
            if has_left != each.has_left:
                return None
            for site in each.sites if has_left else ():
                found += site.exits
            if made and not has_left:
                found += read_by_numpy(state, [made], each.leaves_at)
        if not plan.named:
            return found
        is_live = any(each.frame is not None for each in plan.named)
        contexts = live_contexts(state, innermost_frames(state)) if is_live else []
        for node, leaves_at, frame, module, scope, globals_ in plan.named:
            if frame is not None and (frame >= len(contexts) or contexts[frame].scope is not scope):
                return None
            context = Context(module, scope, {}, globals_) if frame is None else contexts[frame]
            held = objects.tensors_in(context.evaluate(node))
            if not held:
                return None
            found += read_by_numpy(state, values_at(state, held, module.line_of(node)), leaves_at)
        return found


def _names_a_tensor(step: Step[Leaves]) -> bool:
    parts = (each for each in ast.walk(step.node) if isinstance(each, ast.Name | ast.Attribute))
    return any(objects.tensors_in(step.context.evaluate(each)) for each in parts)
