"""Runs each step of an edit beside the original, and writes the first spelling that agrees with it."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from tapemagic.fixes.arrays import in_place, sandbox, tensors
from tapemagic.fixes.arrays.examples import LONGEST, Examples
from tapemagic.fixes.arrays.journey import Journey
from tapemagic.fixes.arrays.routes import Routes
from tapemagic.fixes.arrays.samples import DRAW, Case, Samples, kind_of, meet
from tapemagic.fixes.draft import Draft
from tapemagic.fixes.refusal import Unsafe, need
from tapemagic.source.modules import Located, brief

_FAILS = "raises an error"


class Trial:
    def __init__(self, draft: Draft, routes: Routes, journey: Journey) -> None:
        self._draft, self._routes, self._journey = draft, routes, journey
        steps = routes.settle()
        for longest in LONGEST:
            self._examples = Examples(longest, journey.shapes)
            self._samples = Samples(routes, journey, self._examples, routes.is_left_alone)
            self._cases = self._as_recorded(self._samples.settle(steps))
            if not (untried := [each for each in steps if not self._cases[each]]):
                self._need_no_shared_updates()
                self._need_fitting_slots()
                return
        first = min(untried, key=lambda each: (each.end_lineno, each.end_col_offset))
        raise Unsafe(f"{_named(first)} could not be tried on small arrays")

    def choose(self, step: Located) -> str:
        """The steps inside it must have been written."""
        draft, spellings = self._draft, self._routes.computations[step].spellings
        operands = [sandbox.parsed(draft.text(each)) for each in self._samples.operands(step)]
        operands.append(ast.Name(draft.tf(step)))
        faults: dict[str, str] = {}
        for code in (each for spell in (draft.text, self._cast) for each in spellings(spell)):
            if code not in faults:
                function = sandbox.function_of(sandbox.parsed(code), operands, self._examples.shrink)
                if (fault := self._fault(step, function)) is None:
                    return code
                faults[code] = fault
        need(faults, f"tapemagic knows no TensorFlow equal of {_named(step)}")
        telling = next((each for each in faults.values() if each != _FAILS), _FAILS)
        raise Unsafe(f"{_named(step)} {telling} in TensorFlow")

    def _cast(self, operand: ast.expr) -> str:
        """NumPy promotes an operand of another dtype, and TensorFlow does not."""
        text, tf, dtype = self._draft.text(operand), self._draft.tf(operand), self._journey.dtype
        if isinstance(operand, ast.List | ast.Tuple) and any(sandbox.parts_of(operand)):
            return f"[{', '.join(map(self._cast, operand.elts))}]"
        values = [each.new for each in self._samples.of(operand)]
        is_ready = all(tensors.is_tensor(each) and each.dtype.name in (dtype, "bool") for each in values)
        if is_ready or isinstance(operand, ast.Starred):
            return text
        return f"{tf}.cast({text}, {tf}.{dtype})"

    def _fault(self, step: Located, function: Callable[..., Any]) -> str | None:
        dtype = self._routes.computations[step].dtype or self._journey.dtype
        nodes, is_exit = self._samples.operands(step), self._routes.is_exit(step)

        # Operands that the edit gives the same text are one in the new code.
        last = {ast.unparse(sandbox.parsed(self._draft.text(each))): each for each in nodes}.values()
        carried = [each in last and (is_exit or each in self._routes.paths) for each in nodes]

        def run(*values: Any) -> Any:
            pairs = zip(nodes, values, strict=True)
            given = (iter(each) if isinstance(node, ast.GeneratorExp) else each for node, each in pairs)
            return function(*given, tensors.MODULE)

        has_gradient, kinds = False, set()
        try:
            for case in self._cases[step]:
                values = [each.new for each in case.operands]
                if (kind := kind_of(values)) not in kinds:
                    kinds.add(kind)
                    tensors.rehearse(run, values, self._journey.is_compiled)
                result = run(*values)
                if fault := tensors.difference(result, case.result, dtype, values):
                    return fault
                asked = list(itertools.compress(values, carried))
                if tensors.tensors_in(asked) and not (has_gradient and tensors.tensors_in(result)):
                    has_gradient = tensors.has_gradient(run, values, asked)
                    if not has_gradient:
                        return "has no gradient"
        except Exception:
            return _FAILS
        return None

    def _as_recorded(self, cases: dict[Located, list[Case]]) -> dict[Located, list[Case]]:
        """Drops the guesses with which the value would come back in another shape than it did."""
        for node in filter(None, self._routes.returns):
            samples = self._samples.items(node, ())
            masks = [each for each in tensors.tensors_in([one.new for one in samples]) if each.dtype.is_bool]
            need(not masks, f"{_named(node)} is a mask, which TensorFlow does not take for numbers")
            shapes = [self._examples.shape(each) for each in self._journey.shapes_back(node)]
            if shapes and any(each.choices.keys() - {DRAW} for each in samples):
                # Shortened lengths no longer add up, so the rank may be all that fits.
                fitting = [each.choices for each in samples if np.shape(each.old) in shapes] or [
                    each.choices for each in samples if np.ndim(each.old) in map(len, shapes)
                ]
                cases = {
                    step: [
                        one for one in found if any(meet(one.choices, each) is not None for each in fitting)
                    ]
                    for step, found in cases.items()
                }
        return cases

    def _need_fitting_slots(self) -> None:
        """NumPy spreads a smaller value over the slot."""
        for slot, value in self._routes.stores.items():
            wanted, given = (
                {tuple(np.shape(one.old)) for one in self._samples.known(each) or ()}
                for each in (slot, value)
            )
            is_unknown = not (wanted and given)
            need(is_unknown or wanted & given, f"{_named(value)} is spread over {_named(slot)} by NumPy")

    def _need_no_shared_updates(self) -> None:
        """Also on a branch that stays in NumPy, which now works on a copy."""
        routes = self._routes
        updates = [each for each in routes.paths if isinstance(each, ast.AugAssign)]
        samples = Samples(routes, self._journey, self._examples)
        samples.settle(updates)
        for each in updates:
            is_seen = in_place.is_seen_elsewhere(self._draft.program, routes, samples, each)
            need(not is_seen, f"{_named(each)} changes an array in place that other code may hold")


def _named(node: Located) -> str:
    code = brief(node, 60)
    return f"`{code}`" if code else f"the step in line {node.lineno}"
