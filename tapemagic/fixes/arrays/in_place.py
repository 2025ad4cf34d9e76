"""`+=` changes an array for all who hold it or a view of it, and a tensor for none of them."""

from __future__ import annotations

import ast

import numpy as np

from tapemagic.fixes.arrays import bindings
from tapemagic.fixes.arrays.routes import Routes
from tapemagic.fixes.arrays.samples import Samples
from tapemagic.fixes.program import Program
from tapemagic.source import names
from tapemagic.source.modules import Located


def is_seen_elsewhere(program: Program, routes: Routes, samples: Samples, update: ast.AugAssign) -> bool:
    """The samples are views of each other where the program's arrays are."""
    before = samples.of(update.target)
    arrays = [each for each in before if isinstance(each.old, np.ndarray)]
    is_programs_own = any(each.new is each.old for each in arrays)  # so the routes miss its other names
    if is_programs_own and not (
        routes.is_left_alone(update) or bindings.is_only_name(program, update.target)
    ):
        return True
    later = (each for each in routes.paths if names.dotted(each) and _is_read_after(program, each, update))
    held = (one.old for each in later for path in routes.paths[each] for one in samples.items(each, path))
    return not before or any(np.may_share_memory(one, each.old) for one in held for each in arrays)


def _is_read_after(program: Program, other: Located, update: ast.AugAssign) -> bool:
    if program.scope_of(other) is not program.scope_of(update):
        return True
    is_later = program.position(other) > program.position(update) and not program.holds(update, other)
    is_repeated = any(program.holds(each, other) for each in program.loops_around(update))
    return (is_later or is_repeated) and not names.same(other, update.target)
