"""Adds to a copied function the ops that reduce its tensors, and store the numbers in a table.

A tensor is reduced on its own device, and in float32 unless it is wider itself. `unpacking.py` reads the
numbers back in the order that they are stored here.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import tensorflow as tf

from tapemagic.record.compiled.side_copy.definitions import Definition, Formula, Library, Ref
from tapemagic.record.compiled.side_copy.plans import Activation, ProbePlan
from tapemagic.tf import measure

Tensors = Callable[[str], Ref]  # by their names in the graph
UNUSED = -1  # a table's key for a look that was not taken, and for the latest round of a loop
# A loop's steps with a zero, and then those with a NaN, are looked at until the table holds this many looks.
_LOOKS_FOR_ZEROS, _LOOKS_FOR_NANS = 32, 64


def look_width(plan: ProbePlan) -> int:
    return 2 * len(plan.flows) + 2 * len(plan.values) + sum(each.units + 1 for each in plan.activations)


def row_width(plan: ProbePlan) -> int:
    return (
        1
        + 2 * len(plan.gradients)
        + len(plan.targets)
        + len(plan.scale)
        + len(plan.scalars)
        + len(plan.means)
    )


class Probe:
    def __init__(self, definition: Definition, dtype: tf.DType) -> None:
        self._code = definition
        self._dtype = dtype  # of the tables

    def store_step(self, plan: ProbePlan, tensors: Tensors, rows: Ref, looks: Ref, library: Library) -> None:
        code = self._code
        sizes = [
            self._size(
                self._merged(tensors(each.values), tensors(each.indices))
                if each.indices
                else tensors(each.values)
            )
            for _, each in plan.gradients
        ]
        targets = [self._total(tensors(each)) for each in plan.targets]
        scalars = [self._total(tensors(each)) for each in (*plan.scale, *plan.scalars)]
        scalars += [code.reduced("Mean", code.flat(tensors(each))) for each in plan.means]
        step = code.op("LookupTableSizeV2", rows)
        row = [code.constant(0, self._dtype), *(each for size in sizes for each in size), *targets, *scalars]
        code.ops("LookupTableInsertV2", rows, step, self._vector(row))
        if look_width(plan) and plan.repeats:
            due = self._is_due(step, looks, [peak for peak, _ in sizes], targets)
            key = code.op("SelectV2", due, step, code.constant(UNUSED))
            code.ops("LookupTableInsertV2", looks, key, self._look_if(due, plan, tensors, library))
        elif look_width(plan):
            code.ops("LookupTableInsertV2", looks, step, self._look(plan, tensors))

    def store_round(self, counter: Ref, gradients: Sequence[Ref], rounds: Ref) -> None:
        """For the body of a backward loop. A later step writes over the rounds of an earlier one."""
        code = self._code
        row = self._vector([counter, *(each for gradient in gradients for each in self._size(gradient))])
        for key in (code.cast(counter, tf.int64), code.constant(UNUSED)):
            code.ops("LookupTableInsertV2", rounds, key, row)

    def _is_due(self, step: Ref, looks: Ref, peaks: Sequence[Ref], targets: Sequence[Ref]) -> Ref:
        op, constant = self._code.op, self._code.constant
        taken, one = op("LookupTableSizeV2", looks), constant(1, self._dtype)
        is_power_of_two = op("Equal", op("BitwiseAnd", step, op("AddV2", step, constant(1))), constant(0))
        has_zero = op(
            "Equal", self._code.reduced("Min", self._vector([one, *peaks])), constant(0, self._dtype)
        )
        has_nan = op(
            "LogicalNot", op("IsFinite", self._code.reduced("Sum", self._vector([one, *peaks, *targets])))
        )
        for fault, most in ((has_zero, _LOOKS_FOR_ZEROS), (has_nan, _LOOKS_FOR_NANS)):
            is_power_of_two = op(
                "LogicalOr", is_power_of_two, op("LogicalAnd", fault, op("Less", taken, constant(most)))
            )
        return is_power_of_two

    def _look_if(self, due: Ref, plan: ProbePlan, tensors: Tensors, library: Library) -> Ref:
        names = [*plan.flows, *plan.values, *(each.result for each in plan.activations)]
        given = {name: tensors(name) for name in names}
        dtypes = [each.dtype for each in given.values()]

        def look(code: Definition, *args: Ref) -> list[Ref]:
            return [Probe(code, self._dtype)._look(plan, dict(zip(given, args, strict=True)).__getitem__)]

        def skip(code: Definition, *_: Ref) -> list[Ref]:
            return [
                code.op("Fill", code.constant((look_width(plan),), tf.int32), code.constant(0, self._dtype))
            ]

        branches = {"then_branch": library.define(dtypes, look), "else_branch": library.define(dtypes, skip)}
        return self._code.op("StatelessIf", due, list(given.values()), Tout=[self._dtype], **branches)

    def _look(self, plan: ProbePlan, tensors: Tensors) -> Ref:
        numbers = [each for name in plan.flows for each in self._size(tensors(name))]
        for name in plan.values:
            flat = self._code.flat(tensors(name))
            numbers += [self._code.reduced("Min", flat), self._code.reduced("Max", flat)]
        parts = [
            self._vector(numbers),
            *(part for each in plan.activations for part in self._units(each, tensors)),
        ]
        return self._code.op("ConcatV2", parts, self._code.constant(0, tf.int32)) if parts[1:] else parts[0]

    def _size(self, tensor: Ref) -> tuple[Ref, Ref]:
        """The largest magnitude, and half the sum of squares in units of it, so that no square overflows."""
        flat = self._code.flat(tensor)
        peak = self._code.reduced("Max", self._code.op("Abs", flat))
        return peak, self._code.op("L2Loss", self._code.op("DivNoNan", flat, peak))

    def _units(self, activation: Activation, tensors: Tensors) -> tuple[Ref, Ref]:
        """The number of examples, then whether each unit is flat for all of them."""
        code = self._code
        shape = code.constant((-1, activation.units), tf.int32)
        result = code.op("Reshape", self._code.flat(tensors(activation.result)), shape)
        is_flat = self._code.reduced("All", measure.ACTIVATIONS[activation.op](Formula(code, result)).ref)
        examples = code.op(
            "FloorDiv", code.op("Size", result, out_type=tf.int64), code.constant(activation.units)
        )
        return self._vector([examples]), code.cast(is_flat, self._dtype)

    def _merged(self, values: Ref, indices: Ref) -> Ref:
        """Sums the rows with equal indices."""
        distinct, places = self._code.ops("Unique", indices)
        return self._code.op("UnsortedSegmentSum", values, places, self._code.op("Size", distinct))

    def _total(self, tensor: Ref) -> Ref:
        return self._code.reduced("Sum", self._code.flat(tensor, "Real"))

    def _vector(self, numbers: Sequence[Ref]) -> Ref:
        return self._code.op("Pack", [self._code.cast(each, self._dtype) for each in numbers])
