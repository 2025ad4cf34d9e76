"""Keeps what the second trace of a stock Keras step showed, so that later checks need not trace it again.

Only a trace that ran none of the user's code is kept: editing that code cannot outdate it, and all of its ops
belong to whichever line calls it. What is kept holds no graph and no tensor, and goes with the function.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, ref

from tapemagic.record.compiled.renaming import Renaming
from tapemagic.record.compiled.tracing_log import GraphCall, TracingLog
from tapemagic.record.graphs.functions import graphs_of
from tapemagic.record.internals import Graph
from tapemagic.record.op_notes import OpNote, Symbol
from tapemagic.record.parts import Part
from tapemagic.record.state import State
from tapemagic.record.values import Site, Tape, Value


class _Seen(NamedTuple):
    """Of one graph that runs. In the calls, a weak reference to its handle stands for each variable."""

    graph: ref[Graph]
    notes: dict[str, OpNote]
    calls: list[GraphCall]


class _Kept(NamedTuple):
    graphs: list[_Seen]
    library_call: str | None
    of_parts: dict[type[Part], object]


_kept: WeakKeyDictionary[Graph, _Kept] = WeakKeyDictionary()


class StockTraces:
    def __init__(self, state: State, log: TracingLog, parts: Sequence[Part]) -> None:
        self._state = state
        self._log = log
        self._parts = parts

    def recall_or_trace(self, graph: Graph, trace_again: Callable[[], None]) -> None:
        """A trace that reports anything is not kept, as a later check must report that too."""
        state = self._state
        if self._recall(graph):
            return
        events, earlier = state.events, set(state.graphs.ops)
        trace_again()
        if state.events == events and state.patches.active and graph in self._log.second_traces:
            self._keep(graph, earlier)

    def _keep(self, graph: Graph, earlier: set[Graph]) -> None:
        state = self._state
        here, pairs = state.sites.here(), dict(self._pairs(graph, graph))
        if here.line is None or not earlier.isdisjoint(pairs):
            return
        if all(self._is_stock(seen, here) for seen in pairs.values()):
            graphs = [self._seen(*each) for each in pairs.items() if each[1] in state.graphs.ops]
            of_parts = {type(each): each.keep_trace() for each in self._parts}
            _kept[graph] = _Kept(graphs, here.library_call, of_parts)

    def _recall(self, graph: Graph) -> bool:
        """Whether the graph is now known, as if it had been traced from the line that is running."""
        state, kept = self._state, _kept.get(graph)
        if kept is None:
            return False
        here, calls = state.sites.here(), [call for each in kept.graphs for call in each.calls]
        graphs = [each.graph() for each in kept.graphs]
        handles: list[Any] = [each for call in calls for each in (*call.sources, *call.watched)]
        if (
            here.line is None
            or here.library_call != kept.library_call
            or any(each is None or each in state.graphs.ops for each in graphs)
            or any(each() is None for each in handles)
            or not all(each.recall_trace(kept.of_parts.get(type(each))) for each in self._parts)
        ):
            return False
        now = _Now(kept.graphs, here, state.provenance.tick)
        for running, each in zip(graphs, kept.graphs, strict=True):
            state.graphs.ops[running] = {name: now.note(note) for name, note in each.notes.items()}
            self._log.calls[running] = [
                now.call(_with_variables(call, lambda handle: state.provenance.of(handle())))
                for call in each.calls
            ]
        return True

    def _pairs(self, running: Graph, seen: Graph) -> Iterator[tuple[Graph, Graph]]:
        seen = self._log.observed(seen)
        yield running, seen
        for one, other in zip(running.get_operations(), seen.get_operations(), strict=True):
            for pair in zip(graphs_of(one), graphs_of(other), strict=True):
                yield from self._pairs(*pair)

    def _is_stock(self, seen: Graph, here: Site) -> bool:
        sites = (each.site for each in self._state.graphs.ops.get(seen, {}).values())
        is_here = all(each and (each.line, each.callers) == (here.line, here.callers) for each in sites)
        return is_here and all(_is_plain(each, seen) for each in self._log.calls.get(seen, ()))

    def _seen(self, running: Graph, seen: Graph) -> _Seen:
        renaming, calls = Renaming(seen, running), []
        for call in map(renaming.call, self._log.calls.get(seen, ())):
            call.graph = id(running)
            call.targets = [
                Symbol(call.graph, each.name) for each in call.targets if isinstance(each, Symbol)
            ]
            calls.append(_with_variables(call, lambda value: ref(value.tensor())))
        notes = {
            renaming.name(op): note._replace(
                differentiates=note.differentiates and renaming.name(note.differentiates)
            )
            for op, note in self._state.graphs.ops[seen].items()
        }
        return _Seen(ref(running), notes, calls)


class _Now:
    """Moves kept notes and calls to this check's clock, and to the line that is running."""

    def __init__(self, graphs: Sequence[_Seen], here: Site, tick: Callable[[], int]) -> None:
        notes = [note for each in graphs for note in each.notes.values()]
        calls = [call for each in graphs for call in each.calls]
        tapes = {*(tape for note in notes for tape in note.tapes), *(call.tape for call in calls)}
        clocks = {each.clock for each in notes} | {each.clock for each in calls}
        clocks.update(clock for tape in tapes for clock in (tape.start, tape.end) if clock)
        self._here = here
        self._clocks = {each: tick() for each in sorted(clocks)}
        self._tapes = {each: self._tape(each) for each in tapes}

    def note(self, note: OpNote) -> OpNote:
        assert note.site
        site = Site(self._here.line, note.site.through, self._here.callers, note.site.library_call, 0)
        tapes = tuple(self._tapes[each] for each in note.tapes)
        return note._replace(tapes=tapes, clock=self._clocks[note.clock], site=site)

    def call(self, call: GraphCall) -> GraphCall:
        assert self._here.line
        return dataclasses.replace(
            call,
            tape=self._tapes[call.tape],
            clock=self._clocks[call.clock],
            line=self._here.line,
            callers=self._here.callers,
        )

    def _tape(self, old: Tape) -> Tape:
        tape = Tape(self._clocks[old.start], old.watches_variables, None)
        tape.end = old.end and self._clocks[old.end]
        tape.complete, tape.shared, tape.traced_at = old.complete, old.shared, old.traced_at
        return tape


def _is_plain(call: GraphCall, graph: Graph) -> bool:
    """Whether it asks for the gradient of its own graph's tensors with respect to variables alone."""
    return (
        not (call.stale or call.tape.watches or call.tape.reset_from)
        and all(isinstance(each, Symbol) and each.graph == id(graph) for each in call.targets)
        and all(isinstance(each, Value) and each.kind == "variable" for each in call.sources)
    )


def _with_variables(call: GraphCall, convert: Callable[[Any], Any]) -> GraphCall:
    return dataclasses.replace(
        call, sources=list(map(convert, call.sources)), watched=list(map(convert, call.watched))
    )
