"""Which cells must run again before an edit takes effect."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Collection

from tapemagic.syntax.edits import actions, names
from tapemagic.syntax.edits.program import Program


def cells_to_rerun(program: Program, edited: Collection[str]) -> dict[int, bool]:
    """The earlier cells among the edited files, and those since that use what any of them makes.

    For each, whether it makes weights.
    """
    cells, renewed = dict[int, bool](), set[str]()
    since = itertools.dropwhile(lambda each: each.filename not in edited, program.files)
    for module in filter(program.is_cell, since):
        statements = [each for each in module.tree.body if not isinstance(each, ast.Import | ast.ImportFrom)]
        affected = [each for each in statements if names.meet(names.read(each), renewed)]
        # A plain function looks its globals up on each call. A compiled one has captured them.
        is_stale = any(not isinstance(each, ast.FunctionDef) or each.decorator_list for each in affected)
        if module.filename in edited or is_stale:
            running = [each for each in statements if not isinstance(each, names.Definition)]
            cells[program.workspace.place(module.filename, 1).cell or 0] = actions.makes_weights(
                program, *running
            )
            affected = statements
        renewed |= names.bound(*affected)
    return {
        cell: cells[cell] for cell in sorted(cells) if cell not in (0, program.workspace.running_cell()[0])
    }
