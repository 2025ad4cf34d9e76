"""Attributes that an object computes from its variables once, when it is set up."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from tapemagic.fixes import actions, ran
from tapemagic.fixes.draft import Draft
from tapemagic.fixes.program import Program
from tapemagic.fixes.refusal import Unsafe, need
from tapemagic.source import names
from tapemagic.trace import Node

_SET_UP = ("__init__", "build")


def is_set_up_once(program: Program, step: Node) -> bool:
    """Whether it ran in setting up an object that cannot simply be made again."""
    method = _set_up_method(program, step)
    owner = program.class_of(method) if method else None
    return owner is not None and (bool(owner.bases) or actions.makes_weights(program, owner))


def compute_on_use(draft: Draft, steps: Sequence[Node]) -> None:
    """Each attribute that depends on the steps becomes a property."""
    program = draft.program
    method = need(_set_up_method(program, steps[0]))
    holders = list(filter(None, (ran.holder_of(program, each, method.body) for each in steps)))
    dependent: list[ast.stmt] = []
    for each in method.body:
        if each in holders or names.read(each) & names.written(*dependent):
            dependent.append(each)
    need(not actions.makes_weights(program, *dependent) and len(dependent) < len(method.body))
    draft.changes_values |= actions.draws(program, *dependent)
    self_name = need(method.args.args)[0].arg
    for each in dependent:
        _use_attributes(draft, each, method, names.bound(*dependent))

    locals_: list[ast.stmt] = []
    for each in dependent:
        match each:
            case ast.Assign() if names.written(each) == names.bound(each):
                locals_.append(each)
            case ast.Assign(targets=[ast.Attribute(value=ast.Name(id=owner), attr=name)]) if (
                owner == self_name
            ):
                stores = [
                    one
                    for one in program.nodes(ast.Attribute, each)
                    if one.attr == name and not names.is_read(one)
                ]
                need(len(stores) == 1, "other code also sets the attribute")
                body = [*map(draft.text, locals_), f"return {draft.text(each.value)}"]
                code = f"@property\ndef {name}({self_name}):\n    " + "\n    ".join(body)
                draft.insert_after(method, code, (1, each.lineno), apart=True)
            case _:
                raise Unsafe
    need(len(locals_) < len(dependent))
    for each in dependent:
        draft.delete(each)


def _set_up_method(program: Program, step: Node) -> ast.FunctionDef | None:
    scopes = map(program.scope_of, ran.statements_of(program, step))
    return next((each for each in scopes if isinstance(each, ast.FunctionDef) and each.name in _SET_UP), None)


def _use_attributes(draft: Draft, statement: ast.stmt, method: ast.FunctionDef, own: set[str]) -> None:
    """A property cannot see the method's locals, so it reads the attributes that keep them."""
    kept = {
        each.value.id: ast.unparse(each.targets[0])
        for each in method.body
        if isinstance(each, ast.Assign)
        and isinstance(each.value, ast.Name)
        and isinstance(each.targets[0], ast.Attribute)
    }
    for name in (each for each in ast.walk(statement) if isinstance(each, ast.Name)):
        is_local = draft.program.owner(name.id, name) is method and name.id != method.args.args[0].arg
        if is_local and name.id not in own:
            draft.replace(name, need(kept.get(name.id)))
