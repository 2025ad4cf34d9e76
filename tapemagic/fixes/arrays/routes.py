"""Every expression that a value reaches, and which of them lie on its way back into TensorFlow."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from tapemagic.fixes.arrays.spelling import Spell
from tapemagic.fixes.arrays.trail import ROW, Path
from tapemagic.fixes.draft import Draft, bracketed
from tapemagic.fixes.refusal import Unsafe, need
from tapemagic.source import names
from tapemagic.source.modules import Located
from tapemagic.trace import Node

AS_ARRAY = "{}.numpy()"
Step = Located | None  # what is being looked at; None for where the value leaves


class Link(NamedTuple):
    """The value is the one that `source` holds at `path`, or a row of it."""

    source: Located
    path: Path
    rows: int


class Computation(NamedTuple):
    """A step that must be tried."""

    spellings: Callable[[Spell], Iterable[str]]
    original: Located
    dtype: str | None = None  # of its result, if that is not the value's own


class Routes:
    """Only the steps on the way back are rewritten. One that branches off gets an array, as before."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self.paths: dict[Located, set[Path]] = {}
        self.links: dict[tuple[Located, Path], list[Link]] = defaultdict(list)
        self.origins: dict[Located, list[Node] | ast.expr] = {}  # as recorded, or like the array made there
        self.arguments: dict[Located, ast.expr] = {}  # what `numpy_function` is given for a parameter
        self.stores: dict[ast.expr, ast.expr] = {}  # for each slot of an array, what is put there
        self.computations: dict[Located, Computation] = {}
        self.returns: set[Step] = set()
        self._pending: list[tuple[Located, Path]] = []
        self._step: Step = None
        self._path: Path = ()
        self._onward: dict[Step, set[Step]] = defaultdict(set)
        self._unknown: dict[Step, str] = {}
        self._changes: dict[Step, set[Located]] = defaultdict(set)
        self._rewrites: dict[Located, Callable[[], str]] = {}
        self._wrappers: dict[Step, dict[Located, str]] = defaultdict(dict)
        self._wrapped: dict[Located, str] = {}
        self._steps: set[Step] = set()

    def __iter__(self) -> Iterator[tuple[Located, Path]]:
        """Whatever is noted meanwhile belongs to the expression that was given last."""
        while self._pending:
            self._step, self._path = item = self._pending.pop()
            yield item

    def follow(self, node: Located, path: Path = ()) -> None:
        """The node is to give a tensor, or to hold one at `path`."""
        self._onward[self._step].add(node)
        if path not in self.paths.setdefault(node, set()):
            self.paths[node].add(path)
            self._pending.append((node, path))

    def carry(self, node: ast.expr, path: Path) -> None:
        """The node passes the value on unchanged."""
        place = tuple(each for each in path if each != ROW)
        self.links[node, place].append(Link(need(self._step), self._path, len(path) - len(place)))
        self.follow(node, place)

    def begin(self, node: ast.expr, origin: list[Node] | ast.expr, path: Path = ()) -> None:
        self.origins[node] = origin
        self.follow(node, path)

    def compute(self, node: Located, computation: Computation) -> None:
        self.computations[node] = computation
        self._changes[self._step].add(node)

    def rewrite(self, node: ast.expr, code: Callable[[], str]) -> None:
        """For a change that computes nothing."""
        self._rewrites[node] = code
        self._changes[self._step].add(node)

    def wrap(self, node: ast.expr, template: str) -> None:
        self._wrappers[self._step][node] = template

    def note_return(self) -> None:
        self.returns.add(self._step)

    def note_unknown(self, reason: str) -> None:
        self._unknown.setdefault(self._step, reason)

    def is_exit(self, node: Located) -> bool:
        return node in self._changes[None]

    def is_array(self, node: Located) -> bool:
        return self._wrapped.get(node) == AS_ARRAY

    def is_left_alone(self, node: Located) -> bool:
        """Whether `settle` has found that the value gets there only as an array."""
        return node not in self._steps and not self.is_array(node)

    def settle(self) -> list[Located]:
        """Finds where the branches end. Gives the computations that the edit touches, inner ones first."""
        backward: dict[Step, set[Step]] = defaultdict(set)
        for step, later in self._onward.items():
            for each in later:
                backward[each].add(step)
        needed = _closure(self.returns, lambda step: backward[step])
        sloped = _closure(self.returns, lambda step: () if isinstance(step, ast.Compare) else backward[step])
        need(
            None in sloped,
            "the value comes back only as an index or a test, or by a way that is not in the code",
        )
        ends = {each for each in self.paths if each not in needed and self._can_end(each)}
        reached = _closure([None], lambda step: () if step in ends else self._onward[step])
        self._steps = reached - ends
        for step, reason in self._unknown.items():
            if step in self._steps:
                raise Unsafe(reason)
        self._wrapped = {node: text for step in self._steps for node, text in self._wrappers[step].items()}
        self._wrapped |= {each: AS_ARRAY for each in ends if each in reached}
        return [each for each in self._changed() if each in self.computations]

    def write(self, choose: Callable[[Located], str]) -> None:
        draft, changed = self._draft, self._changed()
        for node in self._inner_first({*changed, *self._wrapped}):
            if node in changed:
                self._replace(node, self._rewrites[node]() if node in self._rewrites else choose(node))
            if wrapper := self._wrapped.get(node):
                text = draft.text(node)
                draft.replace(node, wrapper.format(bracketed(text) if wrapper == AS_ARRAY else text))

    def _replace(self, node: Located, code: str) -> None:
        """Changes no more text than it must, so that other fixes can share the line."""
        draft, text = self._draft, self._draft.text(node)
        if code == text:
            return
        if isinstance(node, ast.Call) and text.startswith(callee := draft.text(node.func)):
            arguments = text.removeprefix(callee)
            if code.endswith(arguments) and code.removesuffix(arguments).replace(".", "").isidentifier():
                node, code = node.func, code.removesuffix(arguments)
        draft.replace(node, code)

    def _changed(self) -> list[Located]:
        return self._inner_first({node for step in self._steps for node in self._changes[step]})

    def _inner_first(self, nodes: Iterable[Located]) -> list[Located]:
        program = self._draft.program
        return sorted(nodes, key=lambda each: (-len(list(program.ancestors(each))), program.position(each)))

    def _can_end(self, node: Located) -> bool:
        """A name whose value something goes on to compute with."""
        is_used = bool(self._changes[node] or self._onward[node]) or node in self._unknown
        return is_used and bool(names.dotted(node)) and names.is_read(node) and self.paths[node] == {()}


def _closure(starts: Iterable[Step], neighbours: Callable[[Step], Iterable[Step]]) -> set[Step]:
    found = list(starts)
    seen = set(found)
    for step in found:
        new = set(neighbours(step)) - seen
        seen |= new
        found += new
    return seen
