"""What the recorder saw of one gradient call: plain frozen data that holds no tensors."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

Shape = tuple[int | None, ...] | None

Kind = Literal[
    "variable",
    "tensor",  # made before the recording, or so long ago that its origin was dropped
    "constant",  # made from Python or NumPy data
    "op",
    "read",  # inputs: the variable, then its last write
    "write",  # inputs: the values, then the write that this one only partly replaces
    "create",  # the first write to a new variable
    "exit",  # into NumPy, Python or tf.data
    "stop",
    "custom",  # a function with a gradient of its own
    "gradient",  # what a gradient call returned
    "join",  # hands its inputs on: the result of a function, a branch, a loop or NumPy code
]
# When a node ran, as this call's tape saw it.
Timing = Literal["recorded", "before", "before-reset", "paused", "after"]


@dataclass(frozen=True, slots=True)
class Line:
    """A place in the user's code, as Python compiled it."""

    filename: str
    number: int
    function: str | None = None
    span: tuple[int, int, int] | None = None  # first column, last line, last column; in UTF-8 bytes
    caller: Line | None = None


class Node(NamedTuple):
    """One value of the data flow. Its inputs come earlier in the trace."""

    kind: Kind
    op: str
    inputs: tuple[int, ...]
    line: Line | None
    shape: Shape
    dtype: str
    timing: Timing = "recorded"
    clock: int = 0
    scope: tuple[str, ...] = ()  # the enclosing Keras layers, outermost first
    in_stock_layer: bool = False
    blocked: tuple[int, ...] = ()  # the positions in `inputs` that get no gradient
    unregistered: bool = False  # asking for its gradient raises LookupError
    last_resort: bool = False  # follow it only for a source that has no other path
    watched_at: int | None = None  # a clock
    trainable: bool = False
    name: str | None = None
    inferred: bool = False
    in_branch: bool = False  # of a compiled `cond`, so it may not have run
    runs: int = 0  # of a write's line on this tape, with those that no later value read
    repeat: bool = False  # the second unrolling of a compiled loop
    body: range = range(0)  # the nodes inside the function, loop or branch that gave this result

    @property
    def real(self) -> bool:
        """Whether the value is of a type that can have a gradient."""
        return self.dtype.startswith(("float", "bfloat", "complex"))

    @property
    def size(self) -> int | None:
        if self.shape is None or None in self.shape:
            return None
        return math.prod(length or 0 for length in self.shape)


@dataclass(frozen=True)
class Asked:
    """A source of the call."""

    node: int
    name: str
    got_none: bool | None  # None when the call raised
    watched: bool  # the tape lists it among its variables
    equal_to: int | None = None  # another node that holds the same value


@dataclass(frozen=True, eq=False)
class Trace:
    """The flow from the sources to the target. Steps with the same structure share one."""

    line: Line
    method: str
    nodes: tuple[Node, ...]
    targets: tuple[int, ...]
    target_name: str
    sources: tuple[Asked, ...]
    also_watched: tuple[int, ...] = ()
    watches_variables: bool = True  # the tape's `watch_accessed_variables`
    stock_call: bool = False  # Keras made the call, and `line` is the user's `fit`
    compiled: bool = False
    replica: int = 0
    loss_scaled: bool = False
    shared: bool = False  # another call may use the recording: the tape is persistent, or ran beside another
    complete: bool = True  # False when the tape recorded where we could not see


class Spread(NamedTuple):
    """The values of a tensor. `low` and `high` are the extremes of its finite ones, where known."""

    has_nan: bool
    has_inf: bool
    low: float | None = None
    high: float | None = None

    @property
    def finite(self) -> bool:
        return not (self.has_nan or self.has_inf)


class Backflow(NamedTuple):
    """Norms of the gradient that a node received, and of those it passed to other nodes."""

    received: float
    passed: Mapping[int, float]


@dataclass(frozen=True)
class Readings:
    """The numbers of one step. Those inside the flow are taken at a few steps only."""

    norms: tuple[float | None, ...]
    loss: float | None = None
    backflow: Mapping[int, Backflow] = field(default_factory=dict)
    spreads: Mapping[int, Spread] = field(default_factory=dict)
    thorough: bool = False  # `backflow` covers the whole backward pass
    steps: int = 1  # more when a compiled loop outran its buffer
    unmeasured_reason: str | None = None
    # For a state of a compiled loop, the norm of its gradient after each round.
    rounds: Mapping[int, tuple[float, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Refusal:
    """A call that the tape rejected."""

    what: Literal["spent", "target", "source", "watch", "op"]
    line: Line
    given: Literal["none", "keras-variable", "symbolic", "other"] = "other"
    type_name: str = ""
    sources: tuple[str, ...] = ()
    first_call: Line | None = None


class Listener(Protocol):
    """Takes the recorder's stream."""

    def on_step(self, trace: Trace, readings: Readings) -> None: ...

    def on_refusal(self, refusal: Refusal) -> None: ...

    def on_unseen(self, reason: str, line: Line | None) -> None: ...

    def on_fault(self, error: Exception) -> None: ...
