"""Walks from an expression back through the assignments and calls that gave its value.

It runs none of the user's code: names are looked up in dictionaries, and the only properties that it reads
are those through which Keras hands out its layers and weights.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import FunctionType, MethodType, ModuleType
from typing import Generic, TypeVar

from tapemagic.syntax import definitions
from tapemagic.syntax.modules import Function, Module, Modules, Scope, callee_name

MISSING = object()
_BUDGET = 2000  # expressions in one walk
_METADATA = frozenset({"shape", "dtype", "ndim", "size", "name", "device"})
_VALUE_BLIND = frozenset({"len", "range", "isinstance", "type", "shape", "size", "zeros_like", "ones_like"})
_LIBRARIES = ("keras.", "tf_keras.", "tensorflow.")
_WEIGHT_PROPERTIES = frozenset(
    {
        "kernel",
        "embeddings",
        "layers",
        "weights",
        "variables",
        "trainable_weights",
        "trainable_variables",
        "value",
    }
)

State = TypeVar("State")


@dataclass(frozen=True, eq=False)
class Context:
    """A running or finished scope: the values still known in it, and what its caller passed."""

    module: Module
    scope: Scope
    values: Mapping[str, object]
    globals: Mapping[str, object]
    arguments: Mapping[str, tuple[ast.expr, Context]] = field(default_factory=dict)
    calls: tuple[ast.Call, ...] = ()  # that the walk entered to get here

    def evaluate(self, node: ast.expr) -> object:
        """The present value of a name or a chain of attributes and constant indices, or MISSING."""
        match node:
            case ast.Name(id=name):
                if name in self.values:
                    return self.values[name]
                if name in self.arguments and not self._assigns(name):
                    passed, caller = self.arguments[name]
                    return caller.evaluate(passed)
                if self.is_local(name):
                    return MISSING
                return self.globals.get(name, getattr(builtins, name, MISSING))
            case ast.Attribute(value=owner, attr=name):
                return _attribute(self.evaluate(owner), name)
            case ast.Constant(value=value):
                return value
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(value))):
                return -value
            case ast.Subscript(value=owner, slice=ast.Constant() | ast.UnaryOp() as index):
                items, key = self.evaluate(owner), self.evaluate(index)
                if isinstance(items, dict):
                    return dict.get(items, key, MISSING)
                if (
                    isinstance(items, list | tuple)
                    and isinstance(key, int)
                    and -len(items) <= key < len(items)
                ):
                    return items[key]
            case ast.Call(func=ast.Attribute(value=owner, attr="get_layer"), args=[ast.Constant(value=name)]):
                model = self.evaluate(owner)
                return _ask_library(_attribute(model, "get_layer"), model, name)
        return MISSING

    def is_local(self, name: str) -> bool:
        if isinstance(self.scope, ast.Module):
            return False
        return name in parameters(self.scope) or self._assigns(name)

    def _assigns(self, name: str) -> bool:
        return any(each.replaces for each in definitions.reaching(self.module, self.scope, name, None)[0])


@dataclass(frozen=True)
class Step(Generic[State]):
    node: ast.expr
    context: Context
    state: State
    position: int | None = None  # only this item of the tuple matters
    slot: ast.Subscript | None = None  # its value was stored here


class Walker(Generic[State]):
    """`visit` gives the state to go on with, or None to go no further behind an expression."""

    def __init__(
        self,
        modules: Modules,
        files: Sequence[str],
        is_user_file: Callable[[str], bool],
        visit: Callable[[Step[State]], State | None],
    ) -> None:
        self._modules = modules
        self._files = files  # where globals are assigned, oldest first
        self._is_user_file = is_user_file
        self._visit = visit

    def walk(self, starts: Iterable[Step[State]]) -> None:
        pending = list(starts)
        seen: set[object] = set()
        while pending and len(seen) < _BUDGET:
            step = pending.pop()
            context = step.context
            key = (step.node, step.state, step.position, context.calls, id(context.values.get("self")))
            if key not in seen and not _ignores_values(step.node):
                seen.add(key)
                if (state := self._visit(step)) is not None:
                    pending.extend(self._behind(replace(step, state=state)))

    def of_global(self, name: str, globals_: Mapping[str, object], state: State) -> Iterator[Step[State]]:
        return self._in_files(self._files, name, globals_, state)

    def of_attribute(
        self, owner: object, name: str, globals_: Mapping[str, object], state: State
    ) -> Iterator[Step[State]]:
        classes = {each.__name__ for each in type(owner).__mro__}
        for filename in reversed(self._files):
            module, found = self._modules[filename], False
            for each in definitions.of_attribute(module, name):
                holders = [
                    outer.name for outer in module.ancestors(each.value) if isinstance(outer, ast.ClassDef)
                ]
                if holders and holders[0] not in classes:
                    continue
                scope, found = module.scope_of(each.value), True
                values = dict.fromkeys(parameters(scope)[:1], owner) if holders else {}
                yield Step(
                    each.value, Context(module, scope, values, globals_), state, each.position, each.slot
                )
            if found:
                return

    def user_callee(self, call: ast.Call, context: Context) -> Context | None:
        """The scope that `call` runs, if the user wrote it."""
        callee, owner = context.evaluate(call.func), MISSING
        if isinstance(callee, FunctionType):
            if isinstance(call.func, ast.Attribute):
                owner = context.evaluate(call.func.value)
            options: list[object] = [callee]
        else:
            owner, options = callee, [_attribute(callee, name) for name in ("__call__", "call")]
        for callee_scope in filter(None, map(self._scope_of, options)):
            bound = owner is not MISSING and not isinstance(owner, ModuleType | type)
            values = dict.fromkeys(parameters(callee_scope.scope)[:1], owner) if bound else {}
            return replace(
                callee_scope,
                values={**callee_scope.values, **values},
                arguments=bind(call, callee_scope.scope, context, skip=int(bound)),
                calls=tuple(dict.fromkeys((*context.calls, call))),  # recursion adds none
            )
        return None

    def of_result(self, function: object, args: Sequence[object], state: State) -> list[Step[State]]:
        """What a function of the user's returned when it was given `args`."""
        if isinstance(function, MethodType):
            args, function = [function.__self__, *args], function.__func__
        context = self._scope_of(function)
        if context is None:
            return []
        given = dict(zip(parameters(context.scope), args, strict=False))
        context = replace(context, values={**context.values, **given})
        return [Step(each, context, state) for each in results(context)]

    def _scope_of(self, function: object) -> Context | None:
        if not (isinstance(function, FunctionType) and self._is_user_file(function.__code__.co_filename)):
            return None
        module = self._modules[function.__code__.co_filename]
        scope = _definition_of(module, function)
        return Context(module, scope, _closure(function), function.__globals__) if scope else None

    def _behind(self, step: Step[State]) -> Iterable[Step[State]]:
        node, context, state = step.node, step.context, step.state
        parts: Iterable[ast.AST]
        match node:
            case ast.Name():
                return self._of_name(node, step)
            case ast.Attribute(value=owner, attr=name):
                holder = context.evaluate(owner)
                if isinstance(holder, ModuleType):
                    return ()
                if name in getattr(holder, "__dict__", ()):
                    return self.of_attribute(holder, name, context.globals, state)
                parts = [owner]
            case ast.Call():
                if callee := self.user_callee(node, context):
                    return [Step(each, callee, state, step.position) for each in results(callee)]
                parts = [
                    *operands(node),
                    *([node.func.value] if isinstance(node.func, ast.Attribute) else []),
                ]
            case ast.Tuple(elts=items) if step.position is not None and step.position < len(items):
                parts = [items[step.position]]
            case ast.IfExp(body=body, orelse=other):
                parts = [body, other]
            case ast.Lambda():
                parts = []
            case _:
                parts = ast.iter_child_nodes(node)
        return [Step(part, context, state) for part in parts if isinstance(part, ast.expr)]

    def _of_name(self, node: ast.Name, step: Step[State]) -> Iterator[Step[State]]:
        context, module = step.context, step.context.module
        if isinstance(context.evaluate(node), ModuleType | FunctionType | type):
            return
        found, certain = definitions.reaching(module, context.scope, node.id, node)
        yield from (Step(each.value, context, step.state, each.position, each.slot) for each in found)
        yield from self._filled_by_callees(node, step)
        if certain:
            return
        if node.id in context.arguments:
            yield Step(*context.arguments[node.id], step.state)
        elif node.id in parameters(context.scope) and node.id not in context.values:
            yield from (
                Step(*passed[node.id], step.state) for passed in self._calls_of(context) if node.id in passed
            )
        elif not context.is_local(node.id):
            files = list(self._files)
            if isinstance(context.scope, ast.Module) and module.filename in files:
                files = files[: files.index(module.filename)]
            yield from self._in_files(files, node.id, context.globals, step.state)

    def _filled_by_callees(self, node: ast.Name, step: Step[State]) -> Iterator[Step[State]]:
        """What the user's functions added to a list or dict that they were handed."""
        context = step.context
        for call in definitions.handed_to(context.module, context.scope, node.id):
            callee = None if node in operands(call) else self.user_callee(call, context)
            for name, (passed, _) in callee.arguments.items() if callee else ():
                if callee and isinstance(passed, ast.Name) and passed.id == node.id:
                    for each in definitions.reaching(callee.module, callee.scope, name, None)[0]:
                        if each.mutates:
                            yield Step(each.value, callee, step.state, each.position, each.slot)

    def _calls_of(self, callee: Context) -> Iterator[Mapping[str, tuple[ast.expr, Context]]]:
        """The arguments of each call in the user's code to a method that has finished."""
        owner = callee.values.get(next(iter(parameters(callee.scope)), ""), MISSING)
        name = getattr(callee.scope, "name", "")
        for filename in reversed(self._files) if owner is not MISSING else ():
            module, found = self._modules[filename], False
            for call in definitions.calls_to(module, type(owner).__name__ if name == "__init__" else name):
                caller = Context(module, module.scope_of(call), {}, callee.globals)
                if _receiver(call, caller, is_new=name == "__init__") is owner:
                    found = True
                    yield bind(call, callee.scope, caller, skip=1)
            if found:
                return

    def _in_files(
        self, files: Sequence[str], name: str, globals_: Mapping[str, object], state: State
    ) -> Iterator[Step[State]]:
        for filename in reversed(files):
            module = self._modules[filename]
            found, certain = definitions.reaching(module, module.tree, name, None)
            context = Context(module, module.tree, {}, globals_)
            yield from (Step(each.value, context, state, each.position, each.slot) for each in found)
            if certain:
                return


def parameters(scope: Scope) -> list[str]:
    if isinstance(scope, ast.Module):
        return []
    return [each.arg for each in (*scope.args.posonlyargs, *scope.args.args, *scope.args.kwonlyargs)]


def bind(call: ast.Call, scope: Scope, caller: Context, skip: int) -> dict[str, tuple[ast.expr, Context]]:
    passed = dict(zip(parameters(scope)[skip:], call.args, strict=False))
    passed |= {each.arg: each.value for each in call.keywords if each.arg}
    return {name: (value, caller) for name, value in passed.items()}


def operands(node: ast.AST) -> list[ast.expr]:
    """What an operator or a call was given."""
    if isinstance(node, ast.Call):
        return [*node.args, *(each.value for each in node.keywords)]
    return [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]


def results(callee: Context) -> list[ast.expr]:
    if isinstance(callee.scope, ast.Lambda):
        return [callee.scope.body]
    return [
        node.value
        for node in ast.walk(callee.scope)
        if isinstance(node, ast.Return | ast.Yield)
        and node.value
        and callee.module.scope_of(node) is callee.scope
    ]


def _receiver(call: ast.Call, caller: Context, is_new: bool) -> object:
    """The object whose method is called, or that the call made and a name still holds."""
    if not is_new:
        return caller.evaluate(call.func.value) if isinstance(call.func, ast.Attribute) else MISSING
    names = definitions.targets_of(caller.module, call)
    return caller.evaluate(names[0]) if names else MISSING


def _definition_of(module: Module, function: FunctionType) -> Function | None:
    first = function.__code__.co_firstlineno  # that of its first decorator
    for node in ast.walk(module.tree):
        if isinstance(node, Function):
            decorators = getattr(node, "decorator_list", [])
            if (decorators[0] if decorators else node).lineno == first:
                return node
    return None


def _closure(function: FunctionType) -> dict[str, object]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not assigned yet
            values[name] = cell.cell_contents
    return values


def _attribute(owner: object, name: str) -> object:
    if owner is MISSING:
        return MISSING
    found = inspect.getattr_static(owner, name, MISSING)
    if not isinstance(found, property):
        return found
    return _ask_library(found.fget, owner) if name in _WEIGHT_PROPERTIES else MISSING


def _ask_library(getter: object, *args: object) -> object:
    if isinstance(getter, FunctionType) and getter.__module__.startswith(_LIBRARIES):
        with contextlib.suppress(AttributeError, ValueError):  # a layer that is not built, or not there
            return getter(*args)
    return MISSING


def _ignores_values(node: ast.expr) -> bool:
    if isinstance(node, ast.Attribute):
        return node.attr in _METADATA
    return isinstance(node, ast.Call) and callee_name(node) in _VALUE_BLIND
