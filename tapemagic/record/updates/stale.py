"""Compares what a compiled step trains with what the names in its code stand for at this moment."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple
from weakref import WeakKeyDictionary

from tapemagic.record import objects, schedule
from tapemagic.record.graphs.calls import calls_under
from tapemagic.record.graphs.notes import Bindings, GraphNotes, notes_of, observed
from tapemagic.record.lines.sites import callers
from tapemagic.record.state import State
from tapemagic.record.updates import holders
from tapemagic.record.updates.names import Named, functions_named_by, named_by
from tapemagic.record.updates.optimizers import counter_of
from tapemagic.tf.internals import Graph, layers, optimizers
from tapemagic.trace.updates import Stale, Variable


class Traced(NamedTuple):
    """Identities."""

    trained: frozenset[int]
    written: frozenset[int]
    captured: frozenset[int]
    asked: frozenset[int] | None  # None where a second trace came out differently, or failed
    moment: int
    has_optimizer: bool


class Mismatch(NamedTuple):
    name: str
    what: Literal["variables", "optimizer", "frozen", "unfrozen"]
    variables: tuple[Variable, ...]


class _Watch:
    """Follows the calls of one trace. Only a change since it was made can make it stale."""

    def __init__(self, named: Sequence[Named], traced_with: Bindings | None) -> None:
        self._calls = 1
        self._first = traced_with.variables if traced_with else _contents(named)
        self.is_done = not named

    def is_due(self) -> bool:
        """Counts a call after the first."""
        self._calls += 1
        return not self.is_done and self._calls in schedule.NAMES

    def look(self, named: Sequence[Named], traced: Traced) -> Mismatch | None:
        is_suspect = (self._calls == 1 and traced.asked is None) or _contents(named) != self._first
        found = _mismatch(named, traced) if is_suspect else None
        self.is_done = found is not None
        return found


class _Call(NamedTuple):
    graph: int  # an id
    watch: _Watch
    named: list[Named]
    function: str | None


class Watches:
    """Names are known when a `tf.function` chooses its trace, and what that trains when it runs."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._watches: WeakKeyDictionary[Graph, _Watch] = WeakKeyDictionary()
        self.call: _Call | None = None  # that is to be looked at when it runs

    def chosen(self, graph: Graph, options: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        watch, self.call = self._watches.get(graph), None
        if watch and not watch.is_due():
            return
        name, named = _named(options, args, kwargs)
        if watch is None:
            then = notes_of(observed(graph)).bindings
            watch = self._watches[graph] = _Watch(named, then)
            if then and next(calls_under(graph), None):
                self._tell_if_redefined(name, then.functions, _functions(options, args, kwargs))
        self.call = _Call(id(graph), watch, named, name)

    def _tell_if_redefined(self, name: str | None, then: dict[str, object], now: dict[str, object]) -> None:
        for function in then.keys() & now.keys():
            if then[function] != now[function]:
                self._state.missed("redefined", self._state.sites.here().line, name or "", function)

    def run(self, graph: Graph, traced: Traced | None) -> None:
        """`traced` is None where the variables are arguments, which no trace keeps."""
        call, self.call = self.call, None
        if call is None or call.graph != id(graph):
            return
        if traced is None or not traced.trained:
            call.watch.is_done = True
        elif (found := call.watch.look(call.named, traced)) and (line := self._state.sites.here().line):
            self._state.event(Stale(line, call.function, *found, trained=len(traced.trained)))

    def clear(self) -> None:
        self._watches.clear()
        self.call = None


def note_bindings(notes: GraphNotes, options: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
    notes.bindings = Bindings(_contents(_named(options, args, kwargs)[1]), _functions(options, args, kwargs))


def _named(options: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[str | None, list[Named]]:
    """With the function's name, which a `fit` has none for."""
    model, function = optimizers.fitted_model(callers()), optimizers.python_function(options)
    if model is None:
        return getattr(function, "__name__", ""), named_by(function, args, kwargs)
    optimizer = Named(f"{model.name}.optimizer", getattr(model, "optimizer", None), False)
    return None, [Named(model.name, model, optimizers.has_stock_step(model)), optimizer]


def _functions(options: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, object]:
    model = optimizers.fitted_model(callers())
    if model is None:
        return functions_named_by(optimizers.python_function(options), args, kwargs)
    roots = [model.train_step, model.loss, *(each.call for each in optimizers.layers_in(model))]
    return {name: code for each in roots for name, code in functions_named_by(each, (), {}).items()}


def _contents(named: Sequence[Named]) -> set[object]:
    found: set[object] = set()
    for holder in {id(each.holder): each.holder for each in named}.values():
        if optimizers.is_optimizer(holder):
            found.add(counter_of(holder))
        elif objects.is_layer(holder):
            found.update([(id(holder), holder.built), *layers.identities(holders.trainable_weights(holder))])
        else:
            found.update(holders.identities(holder))
    return found


def _mismatch(named: Sequence[Named], traced: Traced) -> Mismatch | None:
    held = [(each, [found.variable for found in holders.held_by(each.holder)]) for each in named]
    reachable = {key for _, variables in held for each in variables for key in holders.identities_of(each)}
    has_lost_some = not traced.trained <= reachable
    for each, variables in held:
        weights = [holders.describe(one) for one in variables if one.trainable and optimizers.handles(one)]
        strangers = [one for one in weights if one.identity not in traced.captured | (traced.asked or set())]
        is_unbuilt = objects.is_layer(each.holder) and not each.holder.built
        is_younger = any(one.identity > traced.moment for one in strangers)
        is_replaced = has_lost_some and (is_unbuilt or (strangers and len(strangers) == len(weights)))
        if is_replaced or (is_younger and (has_lost_some or each.lists_weights)):
            return Mismatch(each.name, "variables", tuple(strangers))
    used = [each for each in named if optimizers.is_optimizer(each.holder)]
    if traced.has_optimizer and used and not any(counter_of(each.holder) in traced.captured for each in used):
        return Mismatch(used[0].name, "optimizer", ())
    return next(filter(None, (_flags(each, traced) for each in named if each.lists_weights)), None)


def _flags(named: Named, traced: Traced) -> Mismatch | None:
    """`trainable` was set after the trace."""
    if not objects.is_layer(named.holder):
        return None
    listed = [each for each in holders.trainable_weights(named.holder) if optimizers.handles(each)]
    now = {each.identity: each for each in map(holders.describe, listed)}
    # A model that is frozen as a whole still trains through its old trace on purpose, as in a GAN.
    if not now.keys() & traced.trained:
        return None
    parameters = [each for each in optimizers.parameters_of(named.holder) if optimizers.handles(each)]
    frozen = [
        each for each in map(holders.describe, parameters) if each.identity in traced.trained - now.keys()
    ]
    if frozen:
        return Mismatch(named.name, "frozen", tuple(frozen))
    thawed = [
        each for key, each in now.items() if key in traced.captured - traced.written - (traced.asked or set())
    ]
    return Mismatch(named.name, "unfrozen", tuple(thawed)) if thawed else None
