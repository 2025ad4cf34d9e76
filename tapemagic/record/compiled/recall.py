"""Brings the notes of an earlier trace into this check, as if the running line had just made it."""

from __future__ import annotations

import copy
import dataclasses
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tapemagic.record.graphs.calls import graphs_under
from tapemagic.record.graphs.functions import all_ops, token_of
from tapemagic.record.graphs.notes import GraphCall, GraphNotes, has_notes, notes_of, observed, set_notes
from tapemagic.record.history.values import Site, Tape, Value
from tapemagic.record.state import State
from tapemagic.source import files
from tapemagic.tf.internals import Graph
from tapemagic.trace import Event, Gap, Line


def recall(state: State, graph: Graph) -> None:
    under = dict.fromkeys(each for _, each in graphs_under(graph))
    for running in under:
        if (seen := observed(running)) is not running:
            for one, other in zip(all_ops(seen), all_ops(running), strict=False):
                if one.type == "EagerPyFunc":
                    state.python_bodies.running_tokens[token_of(one)] = token_of(other)
    old = {each: notes_of(each) for each in map(observed, under) if has_notes(each)}
    old = {each: notes for each, notes in old.items() if notes.recording is not state.recording}
    if not old:
        return
    texts = {name: text for notes in old.values() for name, text in notes.texts.items()}
    renamed = {name: files.name_with(name, text) for name, text in texts.items()}
    lines = _Lines(notes_of(observed(graph)).origin, state.sites.here(), renamed)
    # A first pass gathers the clocks, whose order is all that matters.
    clocks: dict[int, int] = defaultdict(int)
    for notes in old.values():
        _Mover(state, lines, clocks.__getitem__).notes(notes)
    mover = _Mover(state, lines, {each: state.provenance.tick() for each in sorted(clocks)}.__getitem__)
    for each, notes in old.items():
        set_notes(each, mover.notes(notes))
        for event in notes_of(each).events:
            state.tell(event)


class _Lines:
    """The lines outside a function are those of the call that traced it, and become those of this call."""

    def __init__(self, origin: Site | None, here: Site, renamed: Mapping[str, str]) -> None:
        self.renamed = renamed  # a file that was edited since has another name for its older text
        self._origin = origin if origin and origin.line and here.line else None
        self._here = here

    def chain(self, first: Line | None, callers: Sequence[Line] = ()) -> tuple[Line, ...]:
        found: list[Line | None] = []
        for line in filter(None, (first, *callers)):
            if self._origin and _without_caller(line) == _without_caller(self._origin.line):
                found += [self._here.line, *self._here.callers]
                break
            caller = next(iter(self.chain(line.caller)), None)
            name = self.renamed.get(line.filename, line.filename)
            found.append(dataclasses.replace(line, filename=name, caller=_without_caller(caller)))
        return tuple(filter(None, found))

    def site(self, site: Site) -> Site:
        line, *callers = self.chain(site.line, site.callers) or (None,)
        is_outside = self._origin and line is self._here.line
        called = self._here.library_call if is_outside else site.library_call
        return Site(line, site.through, tuple(filter(None, callers)), called, site.traced_lines)


def _without_caller(line: Line | None) -> Line | None:
    return line and dataclasses.replace(line, caller=None)


class _Mover:
    def __init__(self, state: State, lines: _Lines, clock: Callable[[int], int]) -> None:
        self._state = state
        self._lines = lines
        self._clock = clock
        self._sites: dict[Site, Site] = {}
        self._tapes: dict[Tape, Tape] = {}

    def notes(self, old: GraphNotes) -> GraphNotes:
        return dataclasses.replace(
            old,
            recording=self._state.recording,
            origin=self._site(old.origin),
            ops={
                name: each._replace(
                    tapes=tuple(map(self._tape, each.tapes)),
                    clock=self._clock(each.clock),
                    site=self._site(each.site),
                )
                for name, each in old.ops.items()
            },
            calls=list(map(self._call, old.calls)),
            events=list(map(self._fact, old.events)),
            texts={self._lines.renamed[name]: text for name, text in old.texts.items()},
        )

    def _site(self, old: Site | None) -> Site | None:
        if old and old not in self._sites:
            self._sites[old] = self._lines.site(old)
        return old and self._sites[old]

    def _tape(self, old: Tape) -> Tape:
        if old not in self._tapes:
            tape = self._tapes[old] = copy.copy(old)
            tape.start, tape.barrier = self._clock(old.start), self._clock(old.barrier)
            tape.end = old.end and self._clock(old.end)
            tape.reset_from = old.reset_from and self._clock(old.reset_from)
            tape.watches = {self._tensor(each): self._clock(at) for each, at in old.watches.items()}
        return self._tapes[old]

    def _tensor(self, old: Any) -> Any:
        tensor = old.tensor() if isinstance(old, Value) else None
        return old if tensor is None else self._state.provenance.of(tensor)

    def _call(self, old: GraphCall) -> GraphCall:
        line, *callers = self._lines.chain(old.line, old.callers)
        return dataclasses.replace(
            old,
            tape=self._tape(old.tape),
            clock=self._clock(old.clock),
            line=line,
            callers=tuple(callers),
            targets=list(map(self._tensor, old.targets)),
            sources=list(map(self._tensor, old.sources)),
            watched=list(map(self._tensor, old.watched)),
        )

    def _fact(self, old: Any, name: str = "") -> Any:
        """An event, or the part of one that has this name."""
        if isinstance(old, Line):
            return self._lines.chain(old)[0]
        if name == "clock":
            return self._clock(old)
        if name == "clocks":
            return range(self._clock(old.start), self._clock(old.stop))
        if isinstance(old, Event | Gap):
            return type(old)(**{key: self._fact(value, key) for key, value in vars(old).items()})
        if hasattr(old, "_fields"):
            return old._make(map(self._fact, old, old._fields))
        return tuple(map(self._fact, old)) if isinstance(old, tuple) else old
