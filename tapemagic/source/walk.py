"""Walks from an expression back through the assignments and calls that gave its value.

It runs none of the user's code: names are looked up in dictionaries.
"""

from __future__ import annotations

import ast
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import FunctionType, ModuleType
from typing import Generic, TypeVar

from tapemagic.source import definitions
from tapemagic.source.callees import Callees, ignores_values, library_argument
from tapemagic.source.context import Context, bind, operands, results
from tapemagic.source.context import parameters as parameters
from tapemagic.source.definitions import Definition
from tapemagic.source.earlier import EarlierText
from tapemagic.source.modules import Located, Modules
from tapemagic.source.values import fields_of, is_a

_BUDGET = 2000  # expressions in one walk
_MEMBER_BUDGET = 100

State = TypeVar("State")
Member = tuple[str | int, ...]


@dataclass(frozen=True)
class Step(Generic[State]):
    node: ast.expr
    context: Context
    state: State
    position: int | None = None  # only this item of the tuple matters
    slot: ast.Subscript | None = None  # its value was stored here
    member: Member = ()  # only what these attributes and keys lead to matters


class Walker(Generic[State]):
    """`running` names the files that are running, outermost first."""

    def __init__(self, modules: Modules, running: Sequence[str], is_user_file: Callable[[str], bool]) -> None:
        self.callees = Callees(modules, is_user_file)
        self._text = EarlierText(modules, running, is_user_file)

    def walk(self, starts: Iterable[Step[State]], visit: Callable[[Step[State]], State | None]) -> None:
        """`visit` gives the state to go on with, or None to go no further behind an expression."""
        pending = list(starts)
        seen: set[object] = set()
        while pending and len(seen) < _BUDGET:
            step = pending.pop()
            context = step.context
            key = (
                step.node,
                step.state,
                step.position,
                context.calls,
                id(context.values.get("self")),
            )
            if key in seen or ignores_values(step.node, context, self.callees):
                continue
            seen.add(key)
            if (state := visit(step)) is not None:
                pending.extend(self._behind(step if state is step.state else replace(step, state=state)))

    def narrowed(self, start: Step[State]) -> list[Step[State]]:
        """The expressions that gave `start.member`, within the object that `start` gives."""
        pending, found = [start], []
        for step in itertools.islice(pending, _MEMBER_BUDGET):  # it grows on the way
            if step.member:
                pending.extend(self._holders(step))
            else:
                found.append(step)
        return found

    def of_global(
        self, name: str, globals_: Mapping[str, object], state: State, before: int | None = None
    ) -> list[Step[State]]:
        """Where the cells below the count `before`, or else all earlier ones, bound `name`."""
        return [_step(*found, state) for found in self._text.of_global(name, globals_, before)]

    def of_attribute(
        self, owner: object, name: str, globals_: Mapping[str, object], state: State, age: int = 0
    ) -> list[Step[State]]:
        """Of a function, `name` is a variable of its closure."""
        if inner := self.callees.given(owner, ()) if type(owner) is FunctionType else None:
            return list(self.of_name(name, None, inner, state))
        return [_step(*found, state) for found in self._text.of_attribute(owner, name, globals_, age)]

    def of_result(self, function: object, args: Sequence[object], state: State) -> list[Step[State]]:
        """What a function of the user's returned when it was given `args`."""
        context = self.callees.given(function, args)
        return [Step(each, context, state) for each in results(context)] if context else []

    def _behind(self, step: Step[State]) -> Iterable[Step[State]]:
        node, context, state = step.node, step.context, step.state
        parts: Iterable[ast.AST]
        match node:
            case ast.Name(id=name):
                is_code = is_a(context.evaluate(node), (ModuleType, FunctionType, type))
                return () if is_code else self.of_name(name, node, context, state)
            case ast.Attribute(value=owner, attr=name):
                holder = context.evaluate(owner)
                if is_a(holder, ModuleType):
                    return ()
                if getter := self.callees.of_property(holder, name, context):
                    return [Step(each, getter, state, step.position) for each in results(getter)]
                is_field = name in fields_of(holder)
                found = (
                    self.of_attribute(holder, name, context.globals, state, context.age) if is_field else []
                )
                found = found or self.narrowed(Step(owner, context, state, member=(name,)))
                if found or is_field:
                    return found
                parts = [owner]
            case ast.Call():
                if callee := self.callees.of_call(node, context):
                    return [Step(each, callee, state, step.position) for each in results(callee)]
                parts = [
                    *operands(node),
                    *([node.func.value] if isinstance(node.func, ast.Attribute) else []),
                ]
            case ast.Tuple(elts=items) if step.position is not None and step.position < len(items):
                parts = [items[step.position]]
            case ast.Subscript(value=ast.Call() as call, slice=ast.Constant(value=int(index))):
                return [Step(call, context, state, index)]
            case ast.Subscript(value=table, slice=ast.Constant(value=str(key))) if found := self.narrowed(
                Step(table, context, state, member=(key,))
            ):
                return found
            case ast.IfExp(body=body, orelse=other):
                parts = [body, other]
            case ast.Lambda():
                parts = []
            case _:
                parts = ast.iter_child_nodes(node)
        return [Step(part, context, state) for part in parts if isinstance(part, ast.expr)]

    def _holders(self, step: Step[State]) -> Iterable[Step[State]]:
        """From what made an object to the expression that one of its members was given."""
        node, member = step.node, step.member
        match node:
            case ast.Call() if not self.callees.of_call(node, step.context):
                found = library_argument(node, step.context, member)
                return [Step(found[0], step.context, step.state, member=found[1])] if found else ()
            case ast.Dict(keys=keys, values=values):
                pairs = zip(map(step.context.evaluate, (key or node for key in keys)), values, strict=True)
                parts = [value for key, value in pairs if type(key) in (str, int) and key in member]
            case ast.List(elts=items) | ast.Tuple(elts=items) if step.position is None:
                index = next((key for key in member if isinstance(key, int)), len(items))
                parts, member = (
                    items[index : index + 1],
                    member[member.index(index) :] if index in member else (),
                )
            case ast.ListComp(elt=item) | ast.DictComp(value=item):
                parts = [item]
            case ast.Name() | ast.Call() | ast.Attribute() | ast.Tuple() | ast.IfExp():
                # What was stored in the container is one of its items.
                return [replace(each, member=_inside(each, member)) for each in self._behind(step)]
            case _:
                return ()
        return [Step(part, step.context, step.state, member=member[1:]) for part in parts]

    def of_name(
        self, name: str, use: Located | None, context: Context, state: State
    ) -> Iterator[Step[State]]:
        """What may have given `name` the value that it has at `use`."""
        ran = partial(self._text.ran, context) if context.age else lambda _: None
        found, certain = definitions.reaching(context.module, context.scope, name, use, ran)
        yield from (_step(each, context, state) for each in found)
        yield from self._filled_by_callees(name, use, context, state)
        if certain:
            return
        if name in context.arguments:
            yield Step(*context.arguments[name], state)
        elif name in parameters(context.scope) and name not in context.values:
            for call, caller in self._text.calls_of(context):
                if passed := bind(call, context.scope, caller, skip=1).get(name):
                    yield Step(*passed, state)
        elif not context.is_local(name) and (outer := self._text.enclosing(context, name)):
            yield from self.of_name(name, None, outer, state)
        elif not context.is_local(name):
            yield from (_step(*each, state) for each in self._text.behind(name, context))

    def _filled_by_callees(
        self, name: str, use: Located | None, context: Context, state: State
    ) -> Iterator[Step[State]]:
        """What the user's functions added to a list or dict that they were handed."""
        for call in definitions.handed_to(context.module, context.scope, name):
            callee = None if use in operands(call) else self.callees.of_call(call, context)
            for parameter, (passed, _) in callee.arguments.items() if callee else ():
                if callee and isinstance(passed, ast.Name) and passed.id == name:
                    for each in definitions.reaching(callee.module, callee.scope, parameter, None)[0]:
                        if each.mutates:
                            yield _step(each, callee, state)


def _step(definition: Definition, context: Context, state: State) -> Step[State]:
    return Step(definition.value, context, state, definition.position, definition.slot)


def _inside(step: Step[State], member: Member) -> Member:
    if step.slot:
        key = step.context.evaluate(step.slot.slice)
        is_other = isinstance(step.slot.slice, ast.Constant) and key != member[0]
        return member if is_other else member[1:]
    parent = next(step.context.module.ancestors(step.node))
    return member[1:] if definitions.adds_an_item(parent) and isinstance(member[0], int) else member
