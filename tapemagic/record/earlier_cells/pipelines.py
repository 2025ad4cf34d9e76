"""Recognises `tf.data` among the user's objects, and in code that was not observed."""

from __future__ import annotations

import ast
from collections.abc import Iterator

import tensorflow as tf

from tapemagic.record import objects
from tapemagic.source.callees import Callees
from tapemagic.source.context import Context, operands, parameters, results
from tapemagic.source.modules import callee_name
from tapemagic.tf.internals import EagerTensor, Tensor

_MAPS = ("map", "flat_map", "interleave", "from_generator")


def handles_of(value: object) -> list[Tensor]:
    """The tensors by which ops know a dataset or an iterator."""
    if not objects.is_a(value, (tf.data.Dataset, tf.data.Iterator)):
        return []
    tensors: list[Tensor] = [item for _, item in objects.members_of(value) if type(item) is EagerTensor]
    return [each for each in tensors if is_handle(each.dtype)]


def is_handle(dtype: tf.DType | int) -> bool:
    return dtype in (tf.variant, tf.resource)


def is_map(context: Context, call: ast.Call) -> bool:
    """Whether it has a dataset run a function to get each element."""
    owner: ast.expr = call.func
    while callee_name(call) in _MAPS and isinstance(owner, ast.Attribute | ast.Call):
        owner = owner.value if isinstance(owner, ast.Attribute) else owner.func
        found = context.evaluate(owner)
        if found is tf.data.Dataset or objects.is_a(found, tf.data.Dataset):
            return True
    return False


def mapped_code(context: Context, call: ast.Call, callees: Callees) -> Iterator[tuple[ast.expr, Context]]:
    """What the mapped function computes its result with, beside the element."""
    for function in operands(call)[:1]:
        if isinstance(function, ast.Lambda):
            yield from ((each, context) for each in _without(function.body, set(parameters(function))))
        elif inner := callees.given(context.evaluate(function), ()):
            yield from ((each, inner) for each in results(inner))
        else:
            yield function, context


def _without(node: ast.AST, names: set[str]) -> Iterator[ast.expr]:
    """The largest parts of an expression that read none of these names."""
    if not any(isinstance(each, ast.Name) and each.id in names for each in ast.walk(node)):
        if isinstance(node, ast.expr):
            yield node
    else:
        for child in ast.iter_child_nodes(node):
            yield from _without(child, names)
