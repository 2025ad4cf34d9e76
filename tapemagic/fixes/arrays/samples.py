"""What an expression may give before the edit and after it, worked out on small arrays."""

from __future__ import annotations

import ast
import contextlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tapemagic.fixes.arrays import bindings, sandbox, tensors
from tapemagic.fixes.arrays.examples import LONGEST, Examples
from tapemagic.fixes.arrays.journey import Journey
from tapemagic.fixes.arrays.routes import Routes
from tapemagic.fixes.arrays.sandbox import LARGEST, TooLarge
from tapemagic.fixes.arrays.trail import Path
from tapemagic.fixes.program import Program
from tapemagic.fixes.refusal import Unsafe, need
from tapemagic.source.modules import Located
from tapemagic.source.values import MISSING
from tapemagic.trace import Node

# For each guess that a value rests on, the options that lead to it. Only values that share one can meet.
Choices = Mapping[str, frozenset[int]]
DRAW = "draw"
_MOST_CASES = 6000
_MOST_BESIDE = 300  # with more, a plain guess at the result says as much
_COMPUTABLE = (
    ast.Call,
    ast.BinOp,
    ast.UnaryOp,
    ast.Compare,
    ast.BoolOp,
    ast.IfExp,
    ast.Subscript,
    ast.List,
    ast.Tuple,
    ast.Constant,
)
_ROUNDS = 4  # of a loop: enough for what it starts from to meet each step, and then what it has made


class Sample(NamedTuple):
    old: Any
    new: Any  # the same object, unless the edit changes it
    choices: Choices


class Case(NamedTuple):
    """One run of an original step."""

    operands: tuple[Sample, ...]
    result: Any
    choices: Choices


class Samples:
    """Each step is tried by itself: its result counts as a tensor for the next, since it must prove one."""

    def __init__(
        self,
        routes: Routes,
        journey: Journey,
        examples: Examples,
        is_left_alone: Callable[[Located], bool] = lambda _: False,
    ) -> None:
        self._routes, self._journey, self._examples = routes, journey, examples
        self._is_left_alone = is_left_alone
        self._program = journey.program
        self._found: dict[object, Any] = {}
        self._last_round: dict[object, Any] = {}
        self._open: set[object] = set()
        self._foreign: set[ast.expr] = set()  # what holds an object that is no array or number
        self._is_circular = False

    def settle(self, steps: Iterable[Located]) -> dict[Located, list[Case]]:
        for _ in range(_ROUNDS):
            self._last_round, self._found, self._is_circular = self._found, {}, False
            found = {each: self._cases(each) for each in steps}
            if not self._is_circular:
                break
        return found

    def of(self, node: ast.expr) -> list[Sample]:
        found = self.known(node)
        if found is None:
            code = ast.unparse(node)
            need(node not in self._foreign, f"`{code}` may not be a plain array or number")
            left = [tensors.as_tensor(each.old) for each in self._drawn(self._journey.left, code)[::2]]
            return _options(code, [*self._examples.guesses(code), *left])
        return [each._replace(new=each.old) for each in found] if self._routes.is_array(node) else found

    def items(self, node: Located, path: Path) -> list[Sample]:
        """Those of the value itself, where the node holds it at `path`."""
        return self._once((node, path), lambda: self._items(node, path)) or []

    def operands(self, node: Located) -> list[ast.expr]:
        """Those with the same text count once."""
        step = self._routes.computations.get(node)
        node = step.original if step else node
        children: list[ast.AST] = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            is_method = not self._program.qualified(node.func) and sandbox.is_method(node.func.attr)
            children[0] = node.func.value if is_method else node.func
        parts = (part for each in children for part in sandbox.parts_of(each))
        return list({ast.unparse(each): each for each in parts}.values())

    def _once(self, key: object, find: Callable[[], Any]) -> Any:
        if key in self._open:
            self._is_circular = True
            return self._last_round.get(key, [])
        if key not in self._found:
            self._open.add(key)
            self._found[key] = find()
            self._open.remove(key)
        return self._found[key]

    def known(self, node: ast.expr) -> list[Sample] | None:
        """None where it can only be guessed."""
        found: list[Sample] | None = self._once(node, lambda: self._find(node))
        return found

    def _find(self, node: ast.expr) -> list[Sample] | None:
        program, paths = self._program, self._paths(node)
        if paths and node in self._routes.computations:
            return self._results(node)
        if paths and not isinstance(node, ast.List | ast.Tuple):
            if paths != {()} and (display := bindings.display_of(program, node)):
                return self.known(display)
            return [each for path in paths for each in self._listed(self.items(node, path), len(path), node)]
        if full := bindings.library_name(program, node):
            found = sandbox.library_object(full)
            return None if found is MISSING else [Sample(found, found, {})]
        if made := self._journey.made_by(node):
            drawn = self._drawn([made], ast.unparse(node))
            return [Sample(tensor := tensors.as_tensor(each.old), tensor, each.choices) for each in drawn]
        if isinstance(node, ast.Name | ast.Attribute):
            return self._named(node)
        if isinstance(node, ast.Subscript) and (held := program.value_of(node)) is not MISSING:
            return self._held(node, held)
        if isinstance(node, ast.ListComp | ast.GeneratorExp):
            return self._listed(self.of(node.elt), 1, node)
        return self._computed(node) if isinstance(node, _COMPUTABLE) else None

    def _named(self, node: ast.Name | ast.Attribute) -> list[Sample] | None:
        if getattr(node, "attr", None) in sandbox.ATTRIBUTES and (found := self._computed(node)):
            return found
        sources, held = bindings.of(self._program, node), bindings.held_by(self._program, node)
        is_looped = any(each.is_iterated for each in sources or ())  # so it holds only the last of its values
        if (held is MISSING or is_looped) and (found := self._bound(sources, node)):
            return found
        return None if held is MISSING else self._held(node, held)

    def _paths(self, node: Located) -> set[Path]:
        return set() if self._is_left_alone(node) else self._routes.paths.get(node, set())

    def _held(self, node: ast.expr, held: object) -> list[Sample] | None:
        try:
            copied = self._examples.copy_of(held, ast.unparse(node))
        except TypeError:
            self._foreign.add(node)
            return None
        return [Sample(copied, copied, {})]

    def _bound(self, found: Sequence[bindings.Binding] | None, at: ast.expr) -> list[Sample] | None:
        samples = []
        for value, is_iterated, position, is_appended in found or ():
            if (given := self.of(value) if is_appended else self.known(value)) is None:
                if value in self._foreign and not is_iterated and position is None:
                    self._foreign.add(at)
                return None
            given = [*_picked(given, 0), *_picked(given, -1)] if is_iterated else given
            given = given if position is None else _picked(given, position)
            samples += self._listed(given, is_appended, at)
        return _merged(samples) if found else None

    def _items(self, node: Located, path: Path) -> list[Sample]:
        routes, found = self._routes, []
        if origin := routes.origins.get(node):
            found = self._drawn(origin, ast.unparse(node)) if isinstance(origin, list) else self._like(origin)
        elif given_as := routes.arguments.get(node):
            found = [each._replace(old=np.asarray(each.old)) for each in self.known(given_as) or ()]
            found = found or self._drawn(self._journey.left, ast.unparse(node))
        elif node in routes.computations:
            return _picked(self._results(node), 0) if path else self._results(node)
        for source, inner, rows in routes.links[node, path]:
            given = self.items(source, inner)
            for _ in range(rows):
                given = _picked(given, 0)
            found += given
        if len(path) == 1:
            found += (
                one for each in _beside(self._program, node) if not self._paths(each) for one in self.of(each)
            )
        if not path and isinstance(node, ast.Name | ast.Attribute):  # what it holds in a loop's first round
            others = [each for each in bindings.of(self._program, node) or () if each.is_plain]
            for each in others:
                found += [] if self._sees_route(each.value) else self.known(each.value) or []
        return _merged(found)

    def _drawn(self, recorded: Sequence[Node], name: str) -> list[Sample]:
        kinds = dict.fromkeys((each.shape, each.dtype) for each in recorded if not each.is_handle)
        return [
            self._carried(array, {DRAW: frozenset([at])})
            for shape, dtype in kinds
            for each in (self._examples.likely_shapes if shape is None else [shape])
            for at, array in enumerate(self._examples.draws(self._examples.shape(each), dtype, name))
        ]

    def _like(self, making: ast.expr) -> list[Sample]:
        """Those of an array that is filled after it was made."""
        blanks = self._computed(making) or []
        need(all(each.old.dtype.kind == "f" for each in blanks), f"`{ast.unparse(making)}` holds no floats")
        return [
            self._carried(array, {**old.choices, DRAW: frozenset([at])})
            for old in blanks
            for at, array in enumerate(self._examples.draws(old.old.shape, old.old.dtype.name, "filled"))
        ]

    def _carried(self, old: Any, choices: Choices) -> Sample:
        if isinstance(old, list):
            return Sample(old, [tensors.as_tensor(each, self._journey.dtype) for each in old], choices)
        number = float(old) if type(old) is int else old  # as `max(0, x)` may give
        return Sample(old, tensors.as_tensor(number, self._journey.dtype), choices)

    def _listed(self, items: list[Sample], depth: int, at: ast.expr) -> list[Sample]:
        """Lists of them, whose length is a guess."""
        for level in range(depth):
            key = f"length {level} of {ast.unparse(at)}"
            items = [
                Sample(old := [each.old] * length, old if each.new is each.old else [each.new] * length, both)
                for each in items
                for length in self._examples.lengths
                if (both := meet(each.choices, {key: frozenset([length])})) is not None
            ]
        return items

    def _cases(self, node: Located) -> list[Case]:
        found: list[Case] = self._once((node, "cases"), lambda: list(self._run(node)))
        return found

    def _run(self, node: Located) -> Iterator[Case]:
        step = self._routes.computations.get(node)
        operands = self.operands(node)
        function = sandbox.function_of(step.original if step else node, operands, self._examples.shrink)
        combinations: list[tuple[tuple[Sample, ...], Choices]] = [((), {})]
        for options in map(self.of, operands):
            combinations = [
                ((*given, each), both)
                for given, choices in combinations
                for each in options
                if (both := meet(choices, each.choices)) is not None
            ]
            need(len(combinations) <= _MOST_CASES, f"too little is known of `{ast.unparse(node)}` to try it")
        for given, choices in combinations:
            try:
                values = [each.old for each in given]
                if not isinstance(node, ast.Call) and tensors.tensors_in(values):
                    tensors.rehearse(function, values)
                result = function(*values)
            except TooLarge:
                raise
            except Exception:  # so the program did not have these operands
                continue
            if isinstance(result, np.ndarray) and result.size > LARGEST:
                raise TooLarge
            if step is None or self._is_telling(node, given, result):
                yield Case(given, result, choices)

    def _is_telling(self, step: Located, operands: Sequence[Sample], result: Any) -> bool:
        """An empty or undefined result would agree with anything."""
        if self._routes.is_exit(step) and not tensors.tensors_in([each.new for each in operands]):
            return False
        with contextlib.suppress(TypeError, ValueError):
            return bool(np.isfinite(result).any())
        return False

    def _results(self, step: Located) -> list[Sample]:
        return _merged(self._carried(each.result, each.choices) for each in self._cases(step))

    def _computed(self, node: ast.expr) -> list[Sample] | None:
        """Those of an expression beside the route. It may still see a tensor, as `a.shape` does."""
        operands = self.operands(node)
        unknown = [each for each in operands if self.known(each) is None]
        if isinstance(node, ast.Call) and node.func in unknown:
            if sandbox.has_own_operators(self._program.qualified(node.func)):
                self._foreign.add(node)
            return None
        if self._foreign.intersection(unknown):
            return None
        if math.prod(len(self.of(each)) for each in operands) > _MOST_BESIDE and not self._sees_route(node):
            return None
        function, found = sandbox.function_of(node, operands, self._examples.shrink), []
        for given, result, choices in self._cases(node):
            new = old = list(result) if isinstance(result, Iterator) else result
            if any(each.new is not each.old for each in given):
                try:
                    new = function(*(each.new for each in given))
                except Exception:
                    raise Unsafe(f"`{ast.unparse(node)}` fails on a tensor") from None
            found.append(Sample(old, new, choices))
        return None if unknown and not found else _merged(found)

    def _sees_route(self, node: ast.expr) -> bool:
        return any(isinstance(each, ast.expr) and self._paths(each) for each in ast.walk(node))


def preview(routes: Routes, journey: Journey, node: ast.expr) -> list[Any]:
    """What it gives before the edit, as far as the routes are known by now."""
    samples = Samples(routes, journey, Examples(LONGEST[0], journey.shapes))
    with contextlib.suppress(Unsafe):
        return [each.old for each in samples.known(node) or ()]
    return []


def meet(one: Choices, other: Choices) -> Choices | None:
    shared = {key: one[key] & other[key] for key in one.keys() & other.keys()}
    return {**one, **other, **shared} if all(shared.values()) else None


def _beside(program: Program, display: Located) -> list[ast.expr]:
    """The items that a loop or an index may take for one another."""
    parent = program.parent(display)
    is_unpacked = isinstance(parent, ast.Assign) and isinstance(parent.targets[0], ast.Tuple)
    if isinstance(display, ast.Tuple) and (
        is_unpacked or isinstance(parent, ast.Return | ast.Yield | ast.ListComp)
    ):
        return []
    return display.values if isinstance(display, ast.Dict) else getattr(display, "elts", [])


def _options(name: str, values: Iterable[Any]) -> list[Sample]:
    return [Sample(each, each, {f"`{name}`": frozenset([at])}) for at, each in enumerate(values)]


def _picked(samples: Iterable[Sample], position: int) -> list[Sample]:
    found = []
    for old, new, choices in samples:
        with contextlib.suppress(TypeError, LookupError, ValueError):
            item = old[position]
            found.append(Sample(item, item if new is old else new[position], choices))
    return found


def _merged(samples: Iterable[Sample]) -> list[Sample]:
    """One of each kind, or guesses would multiply from step to step."""
    kinds: dict[object, Sample] = {}
    for each in samples:
        kind = kind_of(each.old), each.new is each.old, each.choices.get(DRAW)
        first = kinds.setdefault(kind, each)
        keys = first.choices.keys() & each.choices.keys()
        kinds[kind] = first._replace(choices={key: first.choices[key] | each.choices[key] for key in keys})
    return list(kinds.values())


def kind_of(value: Any) -> object:
    if isinstance(value, list | tuple):
        return type(value), *map(kind_of, value)
    if isinstance(value, np.ndarray | np.generic) or tensors.is_tensor(value):
        return type(value), tuple(value.shape), value.dtype.name
    return float if isinstance(value, float) else repr(value)
