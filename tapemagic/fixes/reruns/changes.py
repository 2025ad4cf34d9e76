"""What an edit adds to a cell, copies into it and takes out of it."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from tapemagic.fixes.program import Program
from tapemagic.fixes.reruns.reading import inputs_of
from tapemagic.fixes.splices import Splice, spliced
from tapemagic.source import names
from tapemagic.source.modules import Module


def mended(module: Module, splices: Iterable[Splice]) -> ast.Module:
    own = [each for each in splices if each.filename == module.filename]
    return Module(module.filename, spliced(module, (1, 0), (len(module.lines) + 1, 0), own)).tree


def without(these: Sequence[ast.stmt], those: Sequence[ast.stmt]) -> list[ast.stmt]:
    left, found = Counter(map(ast.dump, those)), []
    for each in these:
        left[ast.dump(each)] -= 1
        found += [each] if left[ast.dump(each)] < 0 else []
    return found


def repeated_statements(program: Program, splices: Collection[Splice]) -> Iterator[tuple[Module, ast.stmt]]:
    """The assignments that the edit copies, from its own cell or from an earlier one."""
    for index, module in enumerate(program.files):
        if not any(each.filename == module.filename for each in splices):
            continue
        old, new = (_assignments(ast.walk(tree)) for tree in (module.tree, mended(module, splices)))
        added = set(Counter(map(ast.dump, new)) - Counter(map(ast.dump, old)))
        unbound = names.bound(*new) - names.bound(*old)  # a copy may have been changed on the way
        for source in reversed(program.files[: index + 1]):
            nodes = old if source is module else _assignments(names.in_scope(*source.tree.body))
            for node in reversed(nodes):
                if ast.dump(node) in added or names.bound(node) & unbound:
                    added.discard(ast.dump(node))
                    unbound -= names.bound(node)
                    yield source, node


def left_changed(old: Sequence[ast.stmt], new: Sequence[ast.stmt], is_checked: bool) -> set[str]:
    """The names that the old code has changed, and that the new code does not put right.

    After `w = w - step` there is no variable left, and `model.add(...)` cannot be taken back.
    """

    def stores(body: Sequence[ast.stmt]) -> dict[str, ast.expr]:
        nodes = (
            each for each in names.inside(*body) if isinstance(each, ast.Name | ast.Attribute | ast.Subscript)
        )
        return {ast.unparse(each): each for each in nodes if not names.is_read(each)}

    def calls(body: Sequence[ast.stmt]) -> list[ast.stmt]:
        return [each for each in names.in_scope(*body) if isinstance(each, ast.Expr)]

    kept = stores(new)
    gone = [node for text, node in stores(old).items() if text not in kept]
    replaced = {re.split(r"[.\[]", ast.unparse(each))[0] for each in gone} & inputs_of(old) & inputs_of(new)
    changed = set[str]() if is_checked else names.written(*without(calls(old), calls(new)))
    return replaced | set(map(names.root, changed))


def _assignments(nodes: Iterable[ast.AST]) -> list[ast.stmt]:
    found: list[ast.stmt] = [each for each in nodes if isinstance(each, ast.Assign | ast.AugAssign)]
    return sorted(found, key=lambda each: each.lineno)
