"""Chooses the cells and definitions to run again, and says what each replaces.

A statement must run if the edit leaves its result out of date, and the checked cell depends on that result.
So a cell that only saves or plots a model never does.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property

from tapemagic.fixes.program import Program
from tapemagic.fixes.reruns.changes import left_changed, mended, without
from tapemagic.fixes.reruns.definitions import definitions_of, is_harmless
from tapemagic.fixes.reruns.holdings import has_fitted, holds_nan, optimizes, weights_in
from tapemagic.fixes.reruns.reading import (
    Import,
    closure,
    compiles,
    evaluated,
    globals_read,
    inputs_of,
    is_definition,
    receivers,
    run_by_call,
)
from tapemagic.fixes.splices import Splice
from tapemagic.source import names
from tapemagic.source.modules import callee_name

_SETS_WEIGHTS = frozenset(
    {"build", "adapt", "load_weights", "set_weights", "restore", "fit", "train_on_batch"}
    | {"apply", "apply_gradients", "minimize", "assign", "assign_add", "assign_sub", "add", "compile"}
)
_WRITES_FILES = frozenset(
    {"save", "save_weights", "save_model", "export", "ModelCheckpoint", "CSVLogger", "savez", "savetxt"}
    | {"savez_compressed", "savefig", "dump", "write", "write_text", "write_bytes", "to_csv", "to_pickle"}
)


@dataclass(frozen=True)
class Step:
    """A cell to run again, by the count that it shows now."""

    cell: int
    cell_id: str | None
    definitions: tuple[str, ...]  # only these must run; empty for the whole cell
    harmless: bool  # it only defines, and so cannot lose work
    replaces: tuple[str, ...]
    changes: tuple[str, ...] = ()  # as `X = X / 255` and `model.fit(...)` do
    weights: tuple[str, ...] = ()  # those among `replaces` that hold some now
    writes_files: bool = False


def steps_to_rerun(program: Program, splices: Collection[Splice], after_nan: bool) -> list[Step]:
    """In the order in which they ran. The program must hold the checked cell, which is never among them.

    `after_nan` has it look for weights that the fault has left NaN, which no fix brings back.
    """
    return _Planner(program, splices).steps(after_nan)


@dataclass(eq=False)
class _Statement:
    """One at the top level of a cell, as it reads after the edit."""

    node: ast.stmt
    cell: int
    is_edited: bool

    @cached_property
    def bound(self) -> set[str]:
        return names.bound(self.node)

    @cached_property
    def written(self) -> set[str]:
        return set(map(names.root, names.written(self.node)))

    @cached_property
    def read(self) -> set[str]:
        return globals_read(self.node, *evaluated(self.node))

    @cached_property
    def compiled_models(self) -> set[str]:
        return receivers(self.node, "compile")

    @property
    def overwritten(self) -> set[str]:
        """The names that surely lose their value. A loop or a branch may leave them."""
        return self.bound if isinstance(self.node, ast.Assign | names.Definition | Import) else set()


class _Planner:
    def __init__(self, program: Program, splices: Collection[Splice]) -> None:
        self._namespace = program.workspace.namespace()
        self._cells: dict[int, list[_Statement]] = defaultdict(list)
        self._ids: dict[int, str] = {}
        self._undone: dict[int, set[str]] = defaultdict(set)
        self._read_cells(program, splices)
        self._checked = self._cells.pop(program.workspace.running_cell()[0] or 0, [])
        self._earlier = [each for cell in sorted(self._cells) for each in self._cells[cell]]
        self._definitions: dict[str, ast.stmt] = {}
        self._made_from: dict[str, set[str]] = defaultdict(set)
        for each in [*self._earlier, *self._checked]:
            self._definitions |= dict.fromkeys(each.bound, each.node) if is_definition(each.node) else {}
            for name in each.written | each.compiled_models:
                self._made_from[name] = each.read | (
                    set() if name in each.overwritten else self._made_from[name]
                )
        self._weights = cache(lambda name: weights_in(self._namespace.get(name)))
        self._runs = cache(self._names_run_by)

    def _read_cells(self, program: Program, splices: Collection[Splice]) -> None:
        workspace, running = program.workspace, program.workspace.running_cell()[0]
        places = {each: workspace.place(each.filename, 1) for each in program.files}
        latest = {place.cell_id: place.cell for place in places.values() if place.cell_id}
        checked = [ast.dump(each.tree) for each, place in places.items() if place.cell == running]
        for module, place in places.items():
            cell = latest.get(place.cell_id or "", place.cell)
            is_edited = any(each.filename == module.filename for each in splices)
            # A console gives a new id to each run of the checked code.
            if cell is None or (cell != running and not is_edited and ast.dump(module.tree) in checked):
                continue
            old = module.tree.body
            new = mended(module, splices).body if is_edited else old
            added = without(new, old) if is_edited else []
            own = [_Statement(each, cell, each in added) for each in new]
            # A definition that ran by itself takes the place of the one that its cell had.
            defined = names.bound(*filter(is_definition, new))
            rest = [each for each in self._cells[cell] if each.is_edited or not each.bound & defined]
            self._cells[cell] = own + rest
            self._ids |= {cell: place.cell_id} if place.cell_id else {}
            self._undone[cell] |= left_changed(old, new, is_checked=cell == running) if is_edited else set()

    def steps(self, after_nan: bool) -> list[Step]:
        """A cell that runs whole puts more out of date, so this repeats until nothing is added."""
        inputs = inputs_of(each.node for each in self._checked)
        own = names.bound(*(each.node for each in self._checked)) - inputs
        needed = closure(inputs, lambda name: set() if name in own else self._made_from[name]) - own
        forced = {each for each in self._earlier if each.is_edited}
        forced |= {each for cell, undone in self._undone.items() for each in self._makers(undone, cell)}
        if after_nan:
            ruined = (name for name in needed if holds_nan(self._namespace.get(name)))
            forced |= self._makers(ruined, max(self._cells, default=0))
        renewed = set(filter(self._weights, own))
        renewed |= names.bound(*(each.node for each in self._checked if each.is_edited))
        while True:
            before = len(forced), len(renewed)
            forced |= self._needed(needed, self._out_of_date(forced, renewed))
            for cell in {each.cell for each in forced}:
                if self._only_definitions(cell, forced) is None:
                    forced |= set(self._cells[cell])
            for each in list(forced):
                renewed |= self._renewed_by(each)
                # A second `model.add` would make the model deeper.
                forced |= self._makers(filter(self._weights, receivers(each.node, "add")), each.cell)
            if before == (len(forced), len(renewed)):
                return [self._step(cell, forced) for cell in sorted({each.cell for each in forced})]

    def _out_of_date(self, forced: set[_Statement], renewed: set[str]) -> dict[_Statement, set[str]]:
        """Each with the names that it affects."""
        found, stale, unbuilt, rebound = {}, set[str](), set[str](), set[str]()
        weights = set[int]().union(*map(self._weights, renewed))
        for each in self._earlier:
            used = self._runs(each) & stale
            # After a cell with `rate = 0.1` has run again, a later `rate = 0.01` must follow.
            is_overruled = each.overwritten & rebound and not isinstance(each.node, Import)
            is_stale = used or self._has_traced(each, renewed) or self._trains(each, weights)
            if not (each in forced or is_overruled or is_stale):
                stale -= each.overwritten
                continue
            rebound |= each.bound if each in forced else set()
            remade = set(filter(self._weights, used))
            built = remade & unbuilt & self._called_by(each)  # the first call makes the weights
            found[each] = (
                each.written | each.compiled_models | (remade if self._sets_weights(each) else built)
            )
            unbuilt = unbuilt - built | each.bound
            stale |= self._renewed_by(each, bool(is_stale))
        return found

    def _needed(self, wanted: set[str], out_of_date: Mapping[_Statement, set[str]]) -> set[_Statement]:
        found = set()
        for each in reversed(self._earlier):
            if wanted & out_of_date.get(each, each.written):
                found.add(each)
                wanted = wanted - each.overwritten | self._runs(each)
        return found & out_of_date.keys()

    def _renewed_by(self, statement: _Statement, is_stale: bool = False) -> set[str]:
        """An import, a constant or a plain function that only runs along with its cell stays what it was."""
        node = statement.node
        is_constant = isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant)
        is_same = is_constant or (is_definition(node) and not compiles(node))
        if isinstance(node, Import) or (is_same and not statement.is_edited and not is_stale):
            return set()
        return statement.written

    def _has_traced(self, statement: _Statement, renewed: set[str]) -> bool:
        """Plain code looks its globals up on each call. A graph keeps those that it was traced with."""
        models = statement.compiled_models.difference(*(each.compiled_models for each in self._checked))
        has_graph = any(has_fitted(self._namespace.get(each)) for each in models)
        if not (has_graph or (is_definition(statement.node) and compiles(statement.node))):
            return False
        return not renewed.isdisjoint(closure(statement.read, self._made_from.__getitem__))

    def _trains(self, statement: _Statement, weights: set[int]) -> bool:
        """Whether it makes an optimizer that has since been built for some of these weights."""
        if not weights or is_definition(statement.node):
            return False
        return any(optimizes(self._namespace.get(name), weights) for name in statement.bound)

    def _makers(self, made: Iterable[str], cell: int) -> set[_Statement]:
        """The statements that last bound these names, up to that cell."""
        last = {name: each for each in self._earlier if each.cell <= cell for name in each.bound}
        return {last[name] for name in made if name in last and not is_definition(last[name].node)}

    def _code_run_by(self, statement: _Statement) -> list[ast.AST]:
        if is_definition(statement.node):
            return evaluated(statement.node)
        called = (self._definitions.get(name) for name in self._runs(statement))
        return [statement.node, *(part for each in called if each for part in run_by_call(each))]

    def _names_run_by(self, statement: _Statement) -> set[str]:
        """What it reads as it runs, also within the functions and constructors that it names."""
        if is_definition(statement.node):
            return globals_read(*evaluated(statement.node))
        known = self._definitions
        return closure(
            statement.read, lambda name: globals_read(*run_by_call(known[name])) if name in known else set()
        )

    def _called_by(self, statement: _Statement) -> set[str]:
        nodes = names.inside(*self._code_run_by(statement))
        return {callee_name(each) for each in nodes if isinstance(each, ast.Call)}

    def _sets_weights(self, statement: _Statement) -> bool:
        nodes = names.inside(*self._code_run_by(statement))
        freezes = any(isinstance(each, ast.Attribute) and not names.is_read(each) for each in nodes)
        return freezes or not _SETS_WEIGHTS.isdisjoint(self._called_by(statement))

    def _only_definitions(self, cell: int, forced: set[_Statement]) -> list[ast.stmt] | None:
        due = [each.node for each in self._cells[cell] if each in forced]
        body = [each.node for each in self._cells[cell]]
        return definitions_of(body, names.bound(*due)) if all(map(is_definition, due)) else None

    def _step(self, cell: int, forced: set[_Statement]) -> Step:
        statements, cell_id = self._cells[cell], self._ids.get(cell)
        body = [each.node for each in statements]
        replaced = _in_order(each for each in body if not isinstance(each, Import))
        # Its other definitions must not take the place of newer ones.
        newer = set[str]().union(*(each.bound for each in self._earlier if each.cell > cell))
        harmless = [each for each in body if is_harmless(each, self._namespace)]
        if harmless == body and newer.isdisjoint(replaced):
            return Step(cell, cell_id, (), True, replaced)
        if alone := self._only_definitions(cell, forced):
            return Step(cell, cell_id, _in_order(alone), set(alone) <= set(harmless), _in_order(alone))
        changed = set[str]()
        for each in statements:
            trained = filter(self._weights, self._runs(each)) if self._sets_weights(each) else ()
            changed.update(each.written, each.compiled_models, trained)
        changed &= closure(inputs_of(body), self._made_from.__getitem__) - (set(replaced) - inputs_of(body))
        return Step(
            cell,
            cell_id,
            (),
            False,
            tuple(each for each in replaced if each not in changed),
            tuple(sorted(changed)),
            tuple(filter(self._weights, replaced)),
            any(_WRITES_FILES & self._called_by(each) for each in statements),
        )


def _in_order(body: Iterable[ast.stmt]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for each in body for name in sorted(names.bound(each))))
