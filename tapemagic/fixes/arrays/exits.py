"""Starts an edit at each place where the value left TensorFlow."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from tapemagic.fixes import calls
from tapemagic.fixes.arrays import equals, trail
from tapemagic.fixes.arrays.journey import Journey
from tapemagic.fixes.arrays.routes import Computation
from tapemagic.fixes.arrays.translation import Translation
from tapemagic.fixes.draft import Draft
from tapemagic.fixes.refusal import Unsafe, need
from tapemagic.fixes.variables import buffers, retire
from tapemagic.fixes.variables.holder import Holder
from tapemagic.source import names
from tapemagic.source.context import operands, parameters
from tapemagic.source.modules import argument, brief, callee_name
from tapemagic.trace import Line, Node, Trace

_READERS = ("convert_to_numpy", "get_value", "eval")
_MAPS = ("map", "flat_map", "interleave")
_UNSEEN = "the value leaves TensorFlow in code that is not yours, or in a form that has no edit"


def rewrite(draft: Draft, trace: Trace, exits: Sequence[int]) -> None:
    work = Translation(draft, Journey(draft.program, trace, exits))
    need(
        work.journey.has_one_type,
        "the tensors have different dtypes, which NumPy mixes and TensorFlow does not",
    )
    work.on_slot = partial(_into_array, work, set())
    given: dict[Line | None, list[Node]] = defaultdict(list)
    for node in (trace.nodes[each] for each in exits):
        given[node.line] += (trace.nodes[each] for each in node.inputs)
    for line, tensors in given.items():
        _start(work, need(line, _UNSEEN), tensors)
    work.finish()


def _need_tensors_from_callers(work: Translation, call: ast.Call) -> None:
    """A caller that gives only arrays expects an array back."""
    function = work.program.scope_of(call)
    for site in calls.sites(work.program, function) if isinstance(function, ast.FunctionDef) else ():
        given = [each for each in operands(site) if not isinstance(each, ast.Constant)]
        need(
            trail.is_aside(work.program, site) or not given or not all(map(work.is_array, given)),
            f"`{callee_name(site)}` is also called with NumPy arrays alone, and would return a tensor",
        )


def _start(work: Translation, line: Line, given: list[Node]) -> None:
    module = work.program.modules[line.filename]
    found = module.node_at(line) or module.call_at(line, "numpy_function", "reduce")
    if isinstance(found, ast.Assign | ast.AugAssign):
        found = getattr(found, "target", None) or getattr(found, "targets", [None])[0]
    if isinstance(found, ast.Subscript):
        need(work.on_slot(found), f"it is not known how `{ast.unparse(found.value)}` was made")
    elif isinstance(found, ast.Call):
        _start_call(work, found, given)
        is_kept = callee_name(found) in ("numpy", "array") and isinstance(
            work.program.parent(found), ast.Assign
        )
        if (
            is_kept
            and not calls.is_list(work.program, (*found.args, found)[0])
            and {each.kind for each in given} <= {"read", "variable"}
        ):  # it was a copy
            work.routes.wrap(found, f"{work.draft.tf(found)}.convert_to_tensor({{}})")
    else:
        raise Unsafe(_UNSEEN)


def _start_call(work: Translation, call: ast.Call, given: list[Node]) -> None:
    draft, name, full = work.draft, callee_name(call), work.program.qualified(call.func)
    owner = None if full else getattr(call.func, "value", None)
    if owner and name == "numpy":
        work.routes.rewrite(call, partial(draft.text, owner))
        work.routes.begin(call, given)
    elif owner and name in ("predict", "predict_on_batch"):
        data = need(argument(call, 0, "x"))
        need(work.journey.is_batch(data), "only `predict` takes a dataset or a list of numbers")
        work.routes.rewrite(call, lambda: f"{draft.operand(owner)}({draft.text(data)}, training=False)")
        work.routes.begin(call, given)
    elif owner and name == "get_weights":
        work.routes.rewrite(call, lambda: f"{draft.operand(owner)}.weights")
        work.routes.begin(call, given, (None,))
    elif owner and name == "reduce":
        _reduce_in_python(work, call, owner)
    elif owner and name == "dot":
        work.compute(call, partial(work.speller.method, call, owner, name))
    elif name == "numpy_function":
        _call_directly(work, call, given)
    elif name in _READERS and full.startswith("keras."):
        work.routes.rewrite(call, partial(draft.text, call.args[0]))
        work.routes.begin(call, given)
    elif name in ("constant", "convert_to_tensor"):
        work.unwrap(call)
    else:
        is_known = full in equals.BY_FULL_NAME or (name == "float" and not full)
        need(
            call.args and is_known,
            f"tapemagic knows no op with a gradient to replace `{brief(call.func) or name}`",
        )
        _need_tensors_from_callers(work, call)
        (work.translate if full else work.builtin)(call)


def _call_directly(work: Translation, call: ast.Call, given: list[Node]) -> None:
    """`tf.numpy_function(f, [x], type)` becomes `f(x)`, with `f` in TensorFlow."""
    program, draft = work.program, work.draft
    function = need(argument(call, 0, "func"))
    inputs = need(getattr(argument(call, 1, "inp"), "elts", None), "the inputs are not written out as a list")
    need(work.journey.dtype_made(call) == work.journey.dtype, "`numpy_function` also changes the dtype")
    work.routes.note_return()
    if full := program.qualified(function):
        original = ast.copy_location(ast.Call(function, inputs, []), call)
        work.routes.compute(call, Computation(partial(work.speller.applied, call, full, inputs), original))
        return
    body = function if isinstance(function, ast.Lambda) else program.definition(ast.unparse(function), call)
    if not isinstance(body, ast.Lambda | ast.FunctionDef):
        raise Unsafe(f"the code of `{ast.unparse(function)}` was not found")
    is_only_use = isinstance(body, ast.Lambda) or calls.references(program, body) == [function]
    need(is_only_use, f"other code also calls `{ast.unparse(function)}`")
    for at, name in enumerate(parameters(body)[: len(inputs)]):
        for each, _ in trail.of_parameter(program, body, name, ()):
            if len(given) % len(inputs):  # only those that are tensors were recorded
                work.routes.arguments[each] = inputs[at]
                work.routes.follow(each)
            else:
                work.routes.begin(each, given[at :: len(inputs)])
    work.routes.rewrite(call, lambda: f"{draft.operand(function)}({', '.join(map(draft.text, inputs))})")


def _reduce_in_python(work: Translation, call: ast.Call, dataset: ast.expr) -> None:
    """`total = dataset.reduce(start, f)` becomes a loop."""
    draft, program, statement = work.draft, work.program, work.program.parent(call)
    need(len(operands(call)) == 2 and isinstance(statement, ast.Assign), _UNSEEN)
    making = names.inside(dataset, *calls.values_of(program, dataset))
    is_mapped = any(isinstance(each, ast.Call) and callee_name(each) in _MAPS for each in making)
    need(not is_mapped, "the dataset's own `map` would still cut the gradient")
    start, function = operands(call)
    total = need(names.dotted(getattr(statement, "targets", [None])[0]))
    need(total not in names.read(call), f"a loop would rebind `{total}` while it is still read")
    if isinstance(function, ast.Lambda) and len(parameters(function)) == 2:
        carried, item = parameters(function)
        need(not program.mentions(item, call), f"a loop would rebind `{item}`")
        for each in program.mentions(carried, function.body):
            draft.replace(each, total)
        step = draft.text(function.body)
    else:
        item = draft.new_name("item", call)
        step = f"{draft.operand(function)}({total}, {item})"
    loop = f"{total} = {draft.text(start)}\nfor {item} in {draft.text(dataset)}:\n    {total} = {step}"
    draft.rewrite(program.statement_of(call), loop)
    work.routes.note_return()


def _into_array(work: Translation, done: set[ast.AST], slot: ast.Subscript) -> bool:
    """An array that is filled slot by slot becomes a tensor. False if the slot is not an array's."""
    program, draft, array = work.program, work.draft, slot.value
    while isinstance(array, ast.Subscript):
        array = array.value
    holder = Holder(program, array)
    making = holder.binding and holder.binding.value
    if not (isinstance(making, ast.Call) and program.qualified(making.func).startswith("numpy.")):
        return False
    if isinstance(store := program.parent(slot), ast.Assign):
        work.routes.stores[slot] = store.value
    if making not in done:
        done.add(making)
        shape, tf = (
            need(buffers.written_shape(making), f"`{holder.code}` does not start as zeros or ones"),
            draft.tf(making),
        )
        need(
            all(program.scope_of(each) is program.scope_of(making) for each in holder.mentions),
            f"another function also uses `{holder.code}`",
        )
        need(
            all(work.journey.is_plain_index(part) for each in holder.writes for part in each.parts),
            f"`{holder.code}` is filled through an array of indices",
        )
        filler = "ones" if callee_name(making) == "ones" else "zeros"
        initial = f"{tf}.{filler}({draft.text(shape)}, {tf}.{work.journey.dtype})"
        for each in holder.reads:
            work.routes.begin(each, making)
        work.endings.append(partial(retire.retire, draft, holder, initial, buffers.Extent(shape)))
    return True
