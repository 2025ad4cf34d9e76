"""The cells and files that make up the program at present, and an index of each."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable
from weakref import WeakKeyDictionary

from tapemagic.source import names
from tapemagic.source.modules import Module, Modules

_SHARE_OF_A_RERUN = 0.6  # of a cell's lines that a later one must repeat


class Index:
    def __init__(self, tree: ast.Module) -> None:
        self.bound = names.bound(*tree.body)
        self.imports = names.imported(names.in_scope(*tree.body))
        self.top: dict[ast.AST, ast.AST] = {tree: tree}  # for each node, its top-level statement
        self.by_type: dict[type, list[ast.AST]] = defaultdict(list)
        for statement in tree.body:
            for node in ast.walk(statement):
                self.top[node] = statement
                self.by_type[type(node)].append(node)


_indexes: WeakKeyDictionary[Module, Index] = WeakKeyDictionary()


def index_of(module: Module) -> Index:
    if module not in _indexes:
        _indexes[module] = Index(module.tree)
    return _indexes[module]


def current(modules: Modules, filenames: Iterable[str], kept: Collection[str]) -> list[Module]:
    """Leaves out the earlier runs of a cell, which the editor no longer has, unless they are `kept`.

    A cell that ran before the extension was loaded has no id. It counts as run again when later cells repeat
    most of its lines, and bind all of its names.
    """
    found, ids, lines, bound = [], set[str | None](), set[str](), set[str]()
    for module in map(modules.__getitem__, reversed(list(filenames))):
        cell_id = modules.workspace.place(module.filename, 1).cell_id
        own = {each.strip() for each in module.lines if each.strip() and not each.lstrip().startswith("#")}
        is_repeated = len(own & lines) >= _SHARE_OF_A_RERUN * len(own) and index_of(module).bound <= bound
        if module.filename in kept or not (cell_id in ids if cell_id else is_repeated):
            found.append(module)
            ids.add(cell_id)
            lines |= own
            bound |= index_of(module).bound
    return found[::-1]
