"""Rewrites each NumPy step between where a value left TensorFlow and where it came back."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from tapemagic.fixes import calls
from tapemagic.fixes.arrays import equals, samples, sandbox, trail
from tapemagic.fixes.arrays.journey import Journey
from tapemagic.fixes.arrays.routes import AS_ARRAY, Computation, Routes
from tapemagic.fixes.arrays.spelling import Operation, Spell, Speller, equal_of
from tapemagic.fixes.arrays.trail import Path
from tapemagic.fixes.arrays.trial import Trial
from tapemagic.fixes.draft import Draft
from tapemagic.fixes.refusal import Unsafe, need
from tapemagic.source import names
from tapemagic.source.context import operands
from tapemagic.source.modules import Located, argument, brief, callee_name

_CONVERSIONS = ("constant", "convert_to_tensor")


class Translation:
    """Says what each step that the value reaches would become."""

    def __init__(self, draft: Draft, journey: Journey) -> None:
        self.draft = draft
        self.journey = journey
        self.program = draft.program
        self.routes = Routes(draft)
        self.speller = Speller(draft, journey.dtype, self._is_tensor)
        self.endings: list[Callable[[], None]] = []  # rewrites of whole statements
        self.on_slot: Callable[[ast.Subscript], bool] = lambda _: False
        self._entered: dict[tuple[ast.FunctionDef, str], None] = {}

    def finish(self) -> None:
        for node, path in self.routes:
            if isinstance(node, ast.AugAssign):
                self._carry(trail.after(self.program, node))
            elif isinstance(node, ast.expr):
                try:
                    self._step(node, path)
                except Unsafe as refusal:
                    self._pass_unknown(node, str(refusal))
        for function, name in self._entered:
            for site in calls.sites(self.program, function):
                given = calls.passed(self.program, site, function).get(name)
                is_fine = given is None or self._is_tensor(given) or _reads_a_tensor(given)
                need(
                    is_fine or trail.is_aside(self.program, site),
                    f"another call gives `{function.name}` an array",
                )
        self.routes.write(Trial(self.draft, self.routes, self.journey).choose)
        for ending in self.endings:
            ending()

    def compute(self, node: Located, spellings: Callable[[Spell], Iterable[str]], path: Path = ()) -> None:
        self.routes.compute(node, Computation(spellings, node))
        self.routes.follow(node, path)

    def is_array(self, node: ast.expr) -> bool:
        """Whether it is known to be one."""
        values = samples.preview(self.routes, self.journey, node)
        return bool(values) and all(isinstance(each, np.ndarray | np.generic) for each in values)

    def _is_tensor(self, node: ast.expr) -> bool:
        return node in self.routes.paths or self.journey.gives_tensor(node)

    def _carry(self, carriers: Iterable[trail.Carrier]) -> None:
        for each, path in carriers:
            self.routes.carry(each, path)

    def _pass_unknown(self, node: ast.expr, reason: str) -> None:
        """It does no harm if its result never comes back. A change in place always may."""
        code = brief(self.program.parent(node)) or brief(node) or "..."
        self.routes.note_unknown(reason or f"tapemagic knows no TensorFlow equal of `{code}`")
        outer = next((each for each in self.program.around(node) if not isinstance(each, ast.keyword)), None)
        is_stored = (
            not names.is_read(outer) if isinstance(outer, ast.Subscript) else not isinstance(outer, ast.expr)
        )
        if (
            isinstance(outer, ast.expr)
            and not is_stored
            and not trail.is_changed_in_place(self.program, node)
        ):
            self.routes.follow(outer)
        else:
            self.routes.note_return()

    def _step(self, node: ast.expr, path: Path) -> None:
        parent = self.program.parent(node)
        need(not trail.is_changed_in_place(self.program, node), _in_place(node))
        if trail.is_aside(self.program, node):
            return self._keep_array(node, path)
        match parent:
            case ast.BinOp() if path:  # beside an array, a list is added to it and not joined
                sides = (each for each in operands(parent) if each is not node)
                values = (one for each in sides for one in samples.preview(self.routes, self.journey, each))
                need(not any(isinstance(each, np.ndarray) for each in values))
            case (
                ast.Assign(targets=[ast.Subscript() as slot]) | ast.AugAssign(target=ast.Subscript() as slot)
            ):
                if self.on_slot(slot):
                    return None
        if (onward := trail.carriers(self.program, node, path)) is not None:
            return self._carry(onward)
        match parent:
            case ast.Return() | ast.Lambda():
                self._out_of(self.program.scope_of(node), path)
            case ast.Yield():
                self._out_of(self.program.scope_of(node), (None, *path))
            case ast.keyword():
                self._into(
                    need(next(each for each in self.program.around(parent) if isinstance(each, ast.Call))),
                    node,
                    path,
                )
            case ast.Call():
                self._into(parent, node, path)
            case ast.Attribute():
                self._member(parent, node)
            case ast.BinOp() | ast.UnaryOp(op=ast.USub() | ast.UAdd() | ast.Invert()) | ast.Compare() if (
                not path
            ):
                self._operator(parent, node)
            case ast.AugAssign(target=ast.Name() | ast.Attribute()):
                self._operator(parent, node)
            case ast.Subscript() if names.is_read(parent):
                self.compute(parent, partial(self.speller.index, parent))
            case ast.Subscript():
                need(self.on_slot(parent), _in_place(parent.value))
            case _:
                raise Unsafe
        return None

    def _keep_array(self, node: ast.expr, path: Path) -> None:
        """A tensor prints and compares as an array does, but lacks its methods."""
        outer = self.program.parent(node)
        while isinstance(outer, ast.BinOp | ast.UnaryOp | ast.Subscript):
            is_item = bool(path) and isinstance(outer, ast.Subscript) and outer.value is node
            node, path = (outer, path[1:]) if is_item and isinstance(outer, ast.expr) else (node, path)
            outer = self.program.parent(outer)
        is_method = isinstance(outer, ast.Attribute) and outer.attr not in ("shape", "dtype", "numpy", "ndim")
        if not path and (is_method or (isinstance(outer, ast.Call) and callee_name(outer) == "round")):
            self.routes.wrap(node, AS_ARRAY)

    def _out_of(self, function: ast.AST, path: Path) -> None:
        sites = calls.sites(self.program, function) if isinstance(function, ast.FunctionDef) else []
        sites += self.journey.calls_of(function)
        if not sites:  # a library called it
            self.routes.note_return()
        for site in sites:
            self.routes.carry(site, path)

    def _operator(self, operation: Operation, operand: ast.expr) -> None:
        if isinstance(operation, ast.AugAssign):
            if not self.journey.made_by(operation):
                return self.compute(operation, partial(self.speller.operator, operation))
            need(names.is_read(operand), _in_place(operand))
        elif not self.journey.gives_tensor(operation):
            return self.compute(operation, partial(self.speller.operator, operation))
        return self._come_back(operand, operation)

    def _member(self, member: ast.Attribute, owner: ast.expr) -> None:
        call, name = self.program.parent(member), member.attr
        if name == "T":
            self.compute(member, partial(self.speller.applied, member, "numpy.transpose", [owner]))
        elif name in ("argmax", "argmin", "argsort", "size"):
            self.routes.wrap(owner, AS_ARRAY)
        elif name not in ("shape", "dtype", "ndim", "numpy"):
            method = call if isinstance(call, ast.Call) and call.func is member else None
            call = need(method if sandbox.is_method(name) else None, f"a tensor has no `.{name}`")
            values = samples.preview(self.routes, self.journey, owner) if name == "tolist" else [0]
            is_list = not values or any(map(np.ndim, values))
            self.compute(call, partial(self.speller.method, call, owner, name), (None,) * is_list)

    def _into(self, call: ast.Call, given: ast.expr, path: Path) -> None:
        full, name = self.program.qualified(call.func), callee_name(call)
        is_builtin = isinstance(call.func, ast.Name) and not full and not self.program.definition(name, call)
        if function := calls.callee(self.program, call):
            parameter = trail.parameter_for(self.program, call, function, given)
            self._entered[function, parameter] = None
            self._carry(trail.of_parameter(self.program, function, parameter, path))
        elif full.startswith(tuple(f"{each}." for each in (*equals.BY_MODULE, "scipy"))):
            self.translate(call)
        elif is_builtin and name in ("float", "abs", "sum", "max", "min", "pow"):
            self.builtin(call)
        elif full.startswith(("tensorflow.", "keras.")) and name in _CONVERSIONS:
            self.unwrap(call)
        elif isinstance(call.func, ast.Attribute) and name == "dot" and not full:
            self.compute(call, partial(self.speller.method, call, call.func.value, name))
        else:
            is_taken = full.startswith(("tensorflow.", "keras.")) or self.journey.takes_it_back(call)
            need(is_taken, f"the value cannot be followed through `{brief(call.func) or name}`")
            self._come_back(None if name == "cast" else given, call)
            for each in getattr(given, "elts", ()) if not full else ():  # Keras takes no mix of the two
                if each not in self.routes.paths and self.journey.is_array(each):
                    self.routes.wrap(each, f"{self.draft.tf(each)}.convert_to_tensor({{}})")

    def translate(self, call: ast.Call) -> None:
        full = self.program.qualified(call.func)
        equal_of(full)
        self.compute(call, partial(self.speller.function, call, full))

    def builtin(self, call: ast.Call) -> None:
        name = callee_name(call)
        if name == "float":
            self.compute(call, partial(self.speller.method, call, call.args[0], "item"))
        elif name in ("max", "min"):
            equal = f"numpy.{name}" if len(call.args) == 1 else f"numpy.{name}imum"
            self.compute(call, partial(self.speller.function, call, equal))
        else:
            self.compute(call, lambda _: [self.draft.text(call)])

    def unwrap(self, call: ast.Call) -> None:
        is_plain = len(operands(call)) == 1 + bool(argument(call, 1, "dtype"))
        need(is_plain, f"`{callee_name(call)}` is given more than a value and a dtype")
        dtype = self.journey.dtype_made(call)
        self.routes.compute(call, Computation(partial(self.speller.conversion, call, dtype), call, dtype))
        self.routes.note_return()

    def _come_back(self, node: ast.expr | None, taker: ast.AST) -> None:
        """TensorFlow converted an array to the type that it needed, and will not convert a tensor."""
        if node and (dtype := self.journey.dtype_awaited(taker)) != self.journey.dtype:
            tf = self.draft.tf(node)
            self.routes.wrap(node, f"{tf}.cast({{}}, {tf}.{dtype})")
        self.routes.note_return()


def _reads_a_tensor(node: ast.expr) -> bool:
    """Such an array has a tensor's dtype, and a finding of its own if it needs a gradient."""
    return any(isinstance(each, ast.Call) and callee_name(each) == "numpy" for each in ast.walk(node))


def _in_place(array: ast.expr) -> str:
    return f"`{brief(array) or 'the array'}` is changed in place, which a tensor cannot be"
