"""Keeps an op away from the point where it, or its derivative, is not finite."""

from __future__ import annotations

import ast

from tapemagic.fixes import actions
from tapemagic.fixes.draft import Draft
from tapemagic.fixes.refusal import Unsafe, need
from tapemagic.source import names
from tapemagic.source.modules import argument, callee_name
from tapemagic.trace import Line

_DIVISIONS = ("divide", "truediv", "realdiv", "true_divide")
_ARCS = ("acos", "asin", "atanh", "arccos", "arcsin", "arctanh")
_SHIFTED = ("log", "sqrt", "rsqrt", "reciprocal", "pow", "power", *_DIVISIONS)
_SAFE_AT_ZERO = ("exp", "expm1", "log1p", *_ARCS)
# What the user writes to get each op.
_SPELLINGS = {
    "RealDiv": _DIVISIONS,
    "Pow": ("pow", "power"),
    "Sqrt": ("sqrt", "norm", "reduce_std", "reduce_euclidean_norm"),
    "EuclideanNorm": ("reduce_euclidean_norm",),
    **{each.title(): (each, f"arc{each[1:]}") for each in _ARCS[:3]},
}


def operation_at(draft: Draft, line: Line, op: str) -> ast.Call | ast.BinOp:
    """Where the user wrote the op. Refuses one inside a library's function, and one of several candidates."""
    module = draft.program.modules[line.filename]
    exact = module.node_at(line)
    found = [
        each
        for each in ([exact] if exact else ast.walk(need(module.statement_at(line.number))))
        if isinstance(each, ast.Call | ast.BinOp) and _name(each) in _SPELLINGS.get(op, (op.lower(),))
    ]
    need(len(found) == 1)
    return found[0]


def add_epsilon(draft: Draft, operation: ast.Call | ast.BinOp, epsilon: str = "1e-7") -> None:
    """For an operand that is zero and never negative, or that of an arc function at ±1."""
    name, operand, tf = _name(operation), _operand(operation), draft.tf(operation)
    held = type(draft.program.value_of(operand)).__name__
    need(not held.endswith("Variable"), "an update can carry the variable past zero, so no epsilon is enough")
    draft.changes_values = True
    if name in _ARCS:
        draft.replace(operand, f"{tf}.clip_by_value({draft.text(operand)}, -1 + {epsilon}, 1 - {epsilon})")
    elif name in _SHIFTED:
        is_sum = isinstance(operand, ast.BinOp) and isinstance(
            operand.op, ast.Add | ast.Sub | ast.Mult | ast.Div
        )
        draft.replace(operand, f"{draft.text(operand) if is_sum else draft.operand(operand)} + {epsilon}")
    elif isinstance(operation, ast.Call) and name in ("norm", "reduce_euclidean_norm", "reduce_std"):
        need(draft.program.qualified(operation.func).startswith("tensorflow."))
        need(
            len(operation.args) == 1 and all(each.arg in ("axis", "keepdims") for each in operation.keywords)
        )
        rest = "".join(f", {each.arg}={draft.text(each.value)}" for each in operation.keywords)
        inner = f"reduce_sum({tf}.square({draft.text(operand)})"
        if name == "reduce_std":
            inner = f"math.reduce_variance({draft.text(operand)}"
        draft.replace(operation, f"{tf}.sqrt({tf}.{inner}{rest}) + {epsilon})")
    else:
        raise Unsafe


def guard_where(draft: Draft, operation: ast.Call | ast.BinOp) -> None:
    """Gives the op a harmless operand wherever the `where` that it feeds discards its result."""
    name, operand, tf = _name(operation), _operand(operation), draft.tf(operation)
    need(name in (*_SHIFTED, *_SAFE_AT_ZERO))
    where, is_taken = _where_after(draft, operation)
    value = draft.text(operand)
    harmless = "0.0" if name in _SAFE_AT_ZERO else "1.0"
    branches = (
        f"{value}, {harmless}"
        if is_taken
        else f"{tf}.cast({harmless}, {draft.operand(operand)}.dtype), {value}"
    )
    draft.replace(operand, f"{tf}.where({draft.text(where.args[0])}, {branches})")


def _where_after(draft: Draft, operation: ast.expr) -> tuple[ast.Call, bool]:
    """The `where` that the result goes to element by element, and whether as its first branch."""
    program, node = draft.program, operation
    start = program.statement_of(operation)
    while True:
        parent = program.parent(node)
        if isinstance(parent, ast.Call) and callee_name(parent) == "where" and node in parent.args[1:3]:
            break
        if (
            isinstance(parent, ast.BinOp | ast.UnaryOp)
            and not isinstance(getattr(parent, "op", 0), ast.MatMult)
        ) or (isinstance(parent, ast.Call) and _name(parent) in (*_SHIFTED, *_SAFE_AT_ZERO, "square", "abs")):
            node = parent
        else:
            match parent:
                case ast.Assign(targets=[ast.Name(id=name)]):
                    uses = list(filter(names.is_read, program.mentions(name, parent)))
                    need(len(uses) == 1 and program.position(uses[0]) > program.position(node))
                    node = uses[0]
                case _:
                    raise Unsafe
    block = program.block_of(start)
    between = block[block.index(start) : block.index(need(program.holder_in(block, parent)))]
    condition = parent.args[0]
    need(
        not names.meet(names.read(condition), names.written(*between)),
        "the condition of the `where` is computed after this op",
    )
    need(
        not actions.draws(program, condition), "the condition draws random numbers, so it cannot be repeated"
    )
    return parent, node is parent.args[1]


def _name(operation: ast.Call | ast.BinOp) -> str:
    if isinstance(operation, ast.Call):
        return callee_name(operation)
    return (
        "divide" if isinstance(operation.op, ast.Div) else "pow" if isinstance(operation.op, ast.Pow) else ""
    )


def _operand(operation: ast.Call | ast.BinOp) -> ast.expr:
    """The one that has the singular point."""
    is_second = _name(operation) in _DIVISIONS
    if isinstance(operation, ast.BinOp):
        return operation.right if is_second else operation.left
    return need(argument(operation, 1, "y") if is_second else argument(operation, 0, "x", "tensor"))
