"""The private names behind hand-written gradients, and those that a replay needs."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from tensorflow.python.eager import backprop, context, execute, record
from tensorflow.python.framework import dtypes, ops, tensor_shape
from tensorflow.python.ops import custom_gradient

from tapemagic.tf.internals import Operation, Proto, Seam, Tensor, autograph
from tapemagic.tf.internals.frames import GENERATED_FILE
from tapemagic.trace import Line

EAGER_CUSTOM = Seam(custom_gradient, "_eager_mode_decorator")
GRAPH_CUSTOM = Seam(custom_gradient, "_graph_mode_decorator")
GRAPH_GRADIENT_OF = Seam(ops, "get_gradient_function")
for _each in (EAGER_CUSTOM, GRAPH_CUSTOM, GRAPH_GRADIENT_OF):
    getattr(*_each)

record_op: Callable[[str, Sequence[Tensor], Any, Sequence[Tensor]], None] = backprop.record_gradient
record_custom: Callable[..., None] = record.record_operation
size_of: Callable[[Tensor], int] = ops.EagerTensor._num_elements


def int32(number: int) -> Tensor:
    """A constant that no hook sees being made."""
    return ops.EagerTensor(number, context.context().device_name, dtypes.int32.as_datatype_enum)


def run_op(op: str, count: int, inputs: Sequence[Tensor], attrs: tuple[Any, ...]) -> list[Tensor]:
    """No tape records it."""
    return list(execute.quick_execute(op, count, list(inputs), attrs, context.context()) or ())


def new_variable(value: Tensor) -> Tensor:
    """The handle of a bare variable, which no strategy, tape or Keras layer gets to know of."""
    attrs = ("dtype", value.dtype, "shape", value.shape, "shared_name", context.anonymous_name())
    handle = run_op("VarHandleOp", 1, [], attrs)[0]
    run_op("AssignVariableOp", 0, [handle, value], ("dtype", value.dtype))
    return handle


def attr_value(attr: Proto) -> Any:
    """An op's attribute, in the form that `run_op` takes."""
    field = attr.WhichOneof("value")
    if field == "list":
        filled = attr.list.ListFields()
        return [_attr_item(kind.name, each) for kind, items in filled for each in items]
    return _attr_item(field, getattr(attr, field)) if field else []


def _attr_item(field: str, item: Any) -> Any:
    if field == "shape":
        shape = tensor_shape.TensorShape(item)
        return None if shape.rank is None else shape.as_list()
    return item


def gradient_name(op: Operation) -> str:
    """Of the op that ends a `custom_gradient` in a graph. No two such ops share one."""
    return str(op.get_attr("_gradient_op_type").decode())


def backward_of(op: Operation) -> object:
    """What a tape is given as the gradient of such an op. None in a graph that was loaded."""
    try:
        return _closure(ops._gradient_registry.lookup(gradient_name(op))).get("tape_grad_fn")
    except LookupError:
        return None


def is_hand_written(backward: object) -> bool:
    """Compiled functions and copies tell a tape their gradients in the same way."""
    return "grad_fn" in _closure(backward)


def result_count(backward: object) -> int | None:
    """The op's first inputs are the function's results. Its arguments and variables follow."""
    return _closure(backward).get("flat_result_len")


def gradient_line(backward: object) -> Line | None:
    """Where the user's gradient function begins, from what a tape gets in its place. None for a library's."""
    code = getattr(inspect.unwrap(_closure(backward).get("grad_fn") or object), "__code__", None)
    if code is None:
        return None
    filename, number = autograph.line_behind(code.co_filename, code.co_firstlineno)
    is_hidden = any(part in filename for part in ("site-packages", "dist-packages", GENERATED_FILE))
    return None if is_hidden else Line(filename, number, code.co_name)


def _closure(function: Any) -> dict[str, Any]:
    function = inspect.unwrap(function)
    if not inspect.isfunction(function):
        return {}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells}
