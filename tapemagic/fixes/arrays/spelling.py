"""The ways to write one NumPy step with TensorFlow ops, plainest first."""

from __future__ import annotations

import ast
import copy
import string
from collections.abc import Callable, Iterator, Mapping, Sequence

from tapemagic.fixes.arrays import equals
from tapemagic.fixes.draft import Draft, bracketed
from tapemagic.fixes.refusal import need
from tapemagic.source.modules import argument, callee_name

Spell = Callable[[ast.expr], str]  # writes an operand: as it is, or cast
Operation = ast.BinOp | ast.UnaryOp | ast.Compare | ast.AugAssign

_OTHER_NAMES = {
    "a_min": "low",
    "a_max": "high",
    "min": "low",
    "max": "high",
    "newshape": "shape",
    "axes": "perm",
}
_OTHER_METHODS = {"flatten": "ravel", "astype": "asarray"}


class _Field(str):
    def __format__(self, specification: str) -> str:
        return bracketed(self) if specification == "atom" else str(self)


class Speller:
    def __init__(self, draft: Draft, dtype: str, is_tensor: Callable[[ast.expr], bool]) -> None:
        self._draft = draft
        self._dtype = dtype
        self._is_tensor = is_tensor

    def function(self, call: ast.Call, full_name: str, spell: Spell) -> Iterator[str]:
        return self.applied(call, full_name, call.args, spell, call.keywords)

    def method(self, call: ast.Call, owner: ast.expr, name: str, spell: Spell) -> Iterator[str]:
        text, tf, args = self._draft.text(owner), self._draft.tf(call), call.args
        if name in ("item", "tolist"):
            yield from (text, f"{tf}.unstack({text})" if name == "tolist" else f"{tf}.squeeze({text})")
            return
        if name in ("reshape", "transpose") and len(args) > 1:
            args = [ast.List(args)]
        full_name = f"numpy.{_OTHER_METHODS.get(name, name)}"
        yield from self.applied(call, full_name, [owner, *args], spell, call.keywords)

    def applied(
        self,
        at: ast.expr,
        full_name: str,
        args: Sequence[ast.expr],
        spell: Spell,
        keywords: Sequence[ast.keyword] = (),
    ) -> Iterator[str]:
        equal = equal_of(full_name)
        order = [each.partition("=")[0] for each in equal.parameters]
        given = dict(zip(order, args, strict=False))
        for each in keywords:
            key = _OTHER_NAMES.get(each.arg or "", each.arg or "**")
            need(
                key in (*order, "dtype"), f"TensorFlow's equal of `{full_name}` takes no `{each.arg or key}`"
            )
            given[key] = each.value
        is_plain = len(args) <= len(order) and not any(isinstance(each, ast.Starred) for each in args)
        need(is_plain, f"TensorFlow's equal of `{full_name}` takes other arguments")
        # All steps keep the tensor's own dtype, and the trial refuses where that changes the values.
        given = {key: each for key, each in given.items() if key != "dtype" and ast.unparse(each) != "None"}
        is_symmetric = equal.name in ("maximum", "minimum") and given.keys() == {"x", "y"}
        if is_symmetric and not self._is_tensor(given["x"]) and any(map(self._is_repeatable, given.values())):
            given = {"x": given["y"], "y": given["x"]}  # a compiled op takes its type from the first
        texts = {key: spell(each) if key in equals.DATA else self._text(each) for key, each in given.items()}
        if "shape" in given and not isinstance(given["shape"], ast.List | ast.Tuple):  # it may be one length
            yield self._named(at, equal, texts | {"shape": f"[{texts['shape']}]"}, len(args))
        if equal.name:
            yield self._named(at, equal, texts, len(args))
        yield from self._filled(at, equal, given, texts)

    def operator(self, operation: Operation, spell: Spell) -> Iterator[str]:
        if spell == self._draft.text:
            yield self._draft.text(operation)
        else:
            respelled = copy.copy(operation)
            for field in {"left", "right", "operand", "value"} & set(operation._fields):
                setattr(respelled, field, ast.Name(bracketed(spell(getattr(operation, field)))))
            if isinstance(respelled, ast.Compare):
                respelled.comparators = [ast.Name(bracketed(spell(each))) for each in respelled.comparators]
            yield ast.unparse(respelled)
        if isinstance(operation, ast.BinOp) and isinstance(operation.op, ast.MatMult):
            yield from self.applied(operation, "numpy.matmul", [operation.left, operation.right], spell)
        if isinstance(operation, ast.AugAssign):
            left, right = (ast.Name(bracketed(spell(each))) for each in (operation.target, operation.value))
            value = ast.unparse(ast.BinOp(left, operation.op, right))
            yield f"{self._draft.text(operation.target)} = {value}"

    def index(self, picking: ast.Subscript, _: Spell) -> Iterator[str]:
        """A tensor takes no array of indices."""
        tf, text = self._draft.tf(picking), self._draft.text
        yield text(picking)
        parts = picking.slice.elts if isinstance(picking.slice, ast.Tuple) else [picking.slice]
        picked = [each for each in parts if ast.unparse(each) not in (":", "...")]
        if any(isinstance(each, ast.Slice | ast.Starred) for each in picked):
            return
        whole, indices = text(picking.value), list(map(text, picked))
        if len(picked) == 1:
            axis = parts.index(picked[0]) - len(parts) * (ast.unparse(parts[0]) == "...")
            yield f"{tf}.gather({whole}, {indices[0]}{f', axis={axis}' if axis else ''})"
        elif picked == parts:
            rows = parts[0]
            if (
                isinstance(rows, ast.Call)
                and callee_name(rows) in ("arange", "range")
                and len(rows.args) == 1
            ):
                yield f"{tf}.gather({whole}, {indices[1]}, batch_dims=1)"
            yield f"{tf}.gather_nd({whole}, {tf}.stack([{', '.join(indices)}], axis=-1))"

    def conversion(self, call: ast.Call, dtype: str, _: Spell) -> Iterator[str]:
        """Without `tf.constant`, which would cut the path again."""
        tf, text = self._draft.tf(call), self._draft.text(need(argument(call, 0, "value", "x")))
        wanted = self._draft.text(given) if (given := argument(call, 1, "dtype")) else f"{tf}.{dtype}"
        plain = [text, f"{tf}.stack({text})"]
        yield from (*plain, *(f"{tf}.cast({each}, {wanted})" for each in plain))

    def _text(self, node: ast.expr) -> str:
        """Also of the list that stands for the arguments of `a.reshape(2, 3)`."""
        if isinstance(node, ast.List) and not hasattr(node, "lineno"):
            return f"[{', '.join(map(self._draft.text, node.elts))}]"
        return self._draft.text(node)

    def _named(self, at: ast.expr, equal: equals.Equal, texts: Mapping[str, str], positional: int) -> str:
        draft, name = self._draft, f"{self._draft.tf(at)}.{equal.name}"
        written = [
            text
            if key in (*equals.DATA, "shape") or key in equal.parameters[:positional]
            else f"{key}={text}"
            for key in equal.parameters
            if (text := texts.get(key))
        ]
        if isinstance(at, ast.Call):
            own = [
                *map(draft.text, at.args),
                *(f"{each.arg}={draft.text(each.value)}" for each in at.keywords),
            ]
            if sorted(own) == sorted(written) and own[: len(at.args)] == written[: len(at.args)]:
                return draft.text(at).replace(draft.text(at.func), name, 1)  # so the layout stays
        return f"{name}({', '.join(written)})"

    def _filled(
        self, at: ast.expr, equal: equals.Equal, given: Mapping[str, ast.expr], texts: Mapping[str, str]
    ) -> Iterator[str]:
        tf = self._draft.tf(at)
        defaults = dict(each.split("=") for each in equal.parameters if "=" in each)
        known = {**defaults, **texts, "tf": tf, "dtype": f"{tf}.{self._dtype}"}
        for template in equal.templates:
            fields = [name for _, name, _, _ in string.Formatter().parse(template) if name]
            repeated = [each for key, each in given.items() if fields.count(key) > 1]
            if set(given) <= set(fields) <= set(known) and all(map(self._is_repeatable, repeated)):
                yield template.format_map({key: _Field(text) for key, text in known.items()})

    def _is_repeatable(self, node: ast.expr) -> bool:
        """Whether running it twice, or later, changes nothing."""
        program = self._draft.program
        return all(
            program.qualified(each.func) in equals.BY_FULL_NAME or callee_name(each) == "numpy"
            for each in ast.walk(node)
            if isinstance(each, ast.Call)
        )


def equal_of(full_name: str) -> equals.Equal:
    return need(equals.BY_FULL_NAME.get(full_name), f"tapemagic knows no TensorFlow equal of `{full_name}`")
