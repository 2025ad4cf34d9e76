"""Finds the gradient calls in a graph, and in the functions that it runs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tapemagic.record.graphs.functions import graphs_of
from tapemagic.record.graphs.notes import GraphCall, notes_of, observed
from tapemagic.tf.internals import Graph


class Link(NamedTuple):
    """An op that runs a function, and which of its functions."""

    op: str
    function: int


def graphs_under(graph: Graph, path: tuple[Link, ...] = ()) -> Iterator[tuple[tuple[Link, ...], Graph]]:
    """Itself first. The paths go through the graphs whose tracing was seen."""
    yield path, graph
    for op in observed(graph).get_operations():
        for position, inner in enumerate(graphs_of(op)):
            yield from graphs_under(inner, (*path, Link(op.name, position)))


def calls_under(graph: Graph) -> Iterator[tuple[tuple[Link, ...], GraphCall]]:
    return ((path, call) for path, each in graphs_under(graph) for call in notes_of(observed(each)).calls)
