"""What was seen while a graph was traced. The notes lie on the graph, so they last just as long."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import tensorflow as tf

from tapemagic.record.history.values import Site, Tape, Value
from tapemagic.tf.internals import Graph, Operation
from tapemagic.trace import Event, Line

# In a table, notes that lead back to their graph, as a closure over the model does, would keep it alive.
_ATTRIBUTE = "_tapemagic_notes"


class Symbol(NamedTuple):
    graph: int  # an id
    name: str


class OpNote(NamedTuple):
    tapes: tuple[Tape, ...]
    clock: int
    scope: tuple[str, ...]
    site: Site | None = None  # unlike the op's own stack, it has columns
    differentiates: str | None = None  # the name of a forward op


class Gradient(NamedTuple):
    values: str
    indices: str | None = None  # for IndexedSlices


@dataclass(eq=False)
class GraphCall:
    """A gradient call that was made while a graph was traced."""

    graph: int  # an id
    tape: Tape
    clock: int
    line: Line
    method: str
    stock_call: bool
    replica: int
    target_name: str
    targets: list[Value | Symbol]
    sources: list[Value | Symbol]
    names: list[str]
    identities: list[int]
    zeros_for_none: bool
    stack: tuple[str, int]  # the file and line that made the call, the user's or a library's
    callers: tuple[Line, ...] = ()
    loss_scaled: bool = False
    scale: str | None = None  # the tensor that holds the loss scale
    seeds: list[Any] | None = None  # its `output_gradients`, with a name for each that is in a graph
    stale: bool = False  # fitted to a graph that was traced with other Python state
    watched: list[Value] = field(default_factory=list)
    gradients: list[Gradient | None] | None = None  # None when the call raised
    blocked: dict[str, tuple[int, ...]] = field(default_factory=dict)
    backflow: dict[str, tuple[list[str], list[str | None]]] = field(default_factory=dict)


class Invocation(NamedTuple):
    """A call of a `custom_gradient` function."""

    function: Callable[..., Any]
    args: Any  # with `...` for each tensor
    kwargs: dict[str, Any]

    @classmethod
    def of(cls, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Invocation:
        return cls(function, [... if tf.is_tensor(each) else each for each in args], kwargs)


@dataclass(eq=False)
class TracedPass:
    """The tensors that a hand-written gradient function took and gave, in the graph that it added to."""

    forward: str  # the `gradient_name` of the op that it differentiates
    received: list[Gradient | None]
    passed: list[Gradient | None]


class Bindings(NamedTuple):
    """What the names in a function's code stand for."""

    variables: set[object]
    functions: dict[str, object]  # what each of the user's does, by name


@dataclass(eq=False)
class GraphNotes:
    recording: object = None  # whose clock, lines and values these notes use
    origin: Site | None = None  # where a function was called, if its tracing was seen
    second: Any = None  # else the concrete function of a second trace that came out the same
    ops: dict[str, OpNote] = field(default_factory=dict)
    calls: list[GraphCall] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    texts: dict[str, str] = field(default_factory=dict)  # of the files that the lines are in
    bindings: Bindings | None = None
    invocations: dict[str, Invocation] = field(default_factory=dict)  # by `gradient_name`
    passes: list[TracedPass] = field(default_factory=list)


def has_notes(graph: Graph) -> bool:
    return hasattr(graph, _ATTRIBUTE)


def notes_of(graph: Graph) -> GraphNotes:
    """To read. They are blank where nothing was seen."""
    return getattr(graph, _ATTRIBUTE, None) or GraphNotes()


def set_notes(graph: Graph, notes: GraphNotes) -> None:
    setattr(graph, _ATTRIBUTE, notes)


def drop_notes(graph: Graph) -> None:
    if has_notes(graph):
        delattr(graph, _ATTRIBUTE)


def note_of(op: Operation) -> OpNote | None:
    return notes_of(op.graph).ops.get(op.name) if has_notes(op.graph) else None


def observed(graph: Graph) -> Graph:
    """The graph whose tracing was seen: this one, or that of its second trace."""
    second = notes_of(graph).second
    return graph if second is None else second.graph


class PythonBodies:
    """The eager values inside the last run of each py_function."""

    def __init__(self) -> None:
        self.by_token: dict[str, tuple[list[Value], list[Value]]] = {}
        self.running_tokens: dict[str, str] = {}  # by those of a second trace

    def find(self, token: str, inputs: int, outputs: int) -> tuple[list[Value], list[Value]] | None:
        """The arguments and results, if they fit an op of this size."""
        body = self.by_token.get(self.running_tokens.get(token, token))
        return body if body and (len(body[0]), len(body[1])) == (inputs, outputs) else None

    def clear(self) -> None:
        self.by_token.clear()
        self.running_tokens.clear()
