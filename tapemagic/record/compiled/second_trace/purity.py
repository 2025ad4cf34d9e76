"""Tells, just before a line runs, whether it could change anything that outlives the trace.

A line is pure if it writes only to containers that the trace made, and names only values that cannot do harm.
Those are data, TensorFlow's and Keras's objects, NumPy's arithmetic, and Python code that is checked in turn.
Whatever is not known to be harmless counts as a side effect.
"""

from __future__ import annotations

import ast
import builtins
import collections
import functools
import inspect
import sys
from collections.abc import Iterator, Mapping
from types import BuiltinFunctionType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import tensorflow as tf

from tapemagic.record.lines.sites import is_user_file, line_of, outwards
from tapemagic.source.modules import Modules
from tapemagic.source.names import MUTATORS, Comprehension, dotted
from tapemagic.source.values import MISSING, fields_of, is_a, item_of, static_attribute, unwrapped
from tapemagic.tf.internals import frames
from tapemagic.trace import Line


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


FRAMEWORKS = _names("tensorflow keras tf_keras")
# Their code runs unchecked: the frameworks, what those are built on, and Python's own.
_TRUSTED = FRAMEWORKS | sys.stdlib_module_names
_TRUSTED |= _names(
    "tapemagic numpy absl astunparse gast google ml_dtypes opt_einsum optree packaging six tree wrapt "
    "typing_extensions"
)
# The user's code may name these.
_PURE_MODULES = FRAMEWORKS | _names("math cmath itertools functools contextlib typing numpy")
_PURE_BUILTINS = _names(
    "abs all any bool callable complex dict divmod enumerate filter float format frozenset hasattr id int "
    "isinstance issubclass iter len list map max min next object pow print range repr reversed round set "
    "slice sorted str sum super property staticmethod classmethod tuple type zip"
)
# These functions of the frameworks and of NumPy act at once, and add nothing to the graph.
_ACTING = _names(
    "init_scope set_random_seed clear_session compile fit evaluate predict train_on_batch export gfile "
    "run_functions_eagerly set_global_policy set_floatx set_value set_weights load_weights save save_weights "
    "save_model savez savez_compressed savetxt load loadtxt fromfile copyto put putmask place put_along_axis "
    "fill_diagonal at seterr set_printoptions"
)
_MUTATORS = MUTATORS | _names(
    "popitem popleft appendleft extendleft rotate discard difference_update intersection_update move_to_end "
    "fill put resize itemset setflags partition tofile dump __setitem__ __delitem__ __setattr__ __dict__"
)
_ATOMS = (
    type(None),
    bool,
    int,
    float,
    complex,
    str,
    bytes,
    slice,
    range,
    type(...),
    np.generic,
    np.dtype,
    np.ufunc,
)
_CONTAINERS = (list, tuple, dict, set, frozenset, collections.deque)
_PLAIN_BASES = _names("object ABC Generic Enum SimpleNamespace Namespace _AttributeHolder OrderedDict")
_MOST_VALUES = 100_000


class SideEffect(BaseException):
    """No `except Exception` stops it."""

    def __init__(self, line: Line | None = None) -> None:
        self.line = line  # the user's


def package_of(globals_: Mapping[str, Any]) -> str:
    return str(globals_.get("__name__")).partition(".")[0]


def is_trusted(globals_: Mapping[str, Any]) -> bool:
    package, file = package_of(globals_), globals_.get("__file__")
    return package.startswith("namedtuple_") or (package in _TRUSTED and not (file and is_user_file(file)))


class Purity:
    def __init__(self, modules: Modules) -> None:
        self._modules = modules
        self._old: dict[int, object] = {}  # found harmless to read. They may have been there before the trace
        self._instances: list[object] = []
        self._loose: set[str] = set()  # attributes that were asked of a value that the text does not show

    def check(self, frame: FrameType, previous: int | None) -> int:
        """Raises `SideEffect` unless the frame's next line is pure. Takes and gives the line's number.

        To raise at a `try`, or where a `with` ends, would skip the exit of the block around it.
        """
        line, code = line_of(frame, None), frame.f_code
        module, number = self._modules[line.filename], line.number
        kinds = ast.Lambda | Comprehension if code.co_name.startswith("<") else ast.stmt
        nodes = [each for each in module.nodes_on(number) if isinstance(each, kinds)]
        _need(bool(nodes))
        function = module.function_around(number) if previous is None else None
        _need(not (function and any(map(_catches_everything, ast.walk(function)))))
        for node in (each for each in nodes if number <= _last_own_line(each)):
            is_left = isinstance(node, ast.With) and node.body[0].lineno <= (previous or 0) <= (
                node.end_lineno or 0
            )
            if not (is_left or (isinstance(node, ast.FunctionDef) and node.name == code.co_name)):
                self._check_node(node, frame)
        return number

    def meet(self, instance: object) -> None:
        """Code may get hold of it in a way that the text does not show."""
        if id(instance) not in self._old:
            self._old[id(instance)] = instance
            self._instances.append(instance)
            for name in list(self._loose):
                self._read(fields_of(instance).get(name))

    def _check_node(self, node: ast.AST, frame: FrameType) -> None:
        parts = list(_own_parts(node))
        inner = {each.arg for each in parts if isinstance(each, ast.arg)}
        targets = (each.target for each in parts if isinstance(each, ast.comprehension))
        inner |= {each.id for target in targets for each in ast.walk(target) if isinstance(each, ast.Name)}
        inner -= (
            {*frame.f_code.co_varnames, *frame.f_code.co_cellvars}
            if not isinstance(node, ast.stmt)
            else set()
        )
        owners = {_owner(each) for each in parts}
        for part in parts:
            match part:
                case ast.keyword(arg="out"):
                    raise SideEffect
                case ast.AugAssign(target=ast.Name() as target):
                    value = self._value(target, frame, inner)
                    _need(value is not MISSING)
                    if is_a(value, (list, dict, set, collections.deque, np.ndarray)):
                        self._write(value)
                case ast.Name(id=name, ctx=ast.Store() | ast.Del()) if name not in inner:
                    _need(_scope_of(name, frame) is not None)
                case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                    self._write(self._value(part.value, frame, inner))
                case ast.expr() if part not in owners and (isinstance(part, ast.Name) or _owner(part)):
                    self._value(part, frame, inner)

    def _value(self, node: ast.expr, frame: FrameType, inner: set[str]) -> object:
        """Checks a name with its attributes, and gives what it stands for, or MISSING."""
        steps: list[ast.expr] = []
        while owner := _owner(node):
            steps, node = [node, *steps], owner
        value, is_local = MISSING, False
        if isinstance(node, ast.Name) and node.id not in inner:
            value, is_local = _look_up(node.id, frame)
        for step in (each for each in steps if not isinstance(each, ast.Call)):
            name = getattr(step, "attr", "")
            found = _step(value, step)
            if found is MISSING:
                self._read_own(value) if is_local else self._read(value)
                self._ask(value, name)
            value, is_local = found, False
        self._read_own(value) if is_local else self._read(value)
        return value

    def _ask(self, owner: object, name: str) -> None:
        """For an attribute or an item that is computed when it is asked for."""
        if is_a(owner, (*_CONTAINERS, np.ndarray)) and name:
            if name in _MUTATORS:
                self._write(owner)
            return
        _need(name not in _ACTING or not (owner is MISSING or _is_frameworks(owner) or is_a(owner, np.ufunc)))
        if owner is MISSING and name and name not in self._loose:
            _need(name not in _MUTATORS)
            self._loose.add(name)
            for each in list(self._instances):
                self._read(fields_of(each).get(name))

    def _write(self, target: object) -> None:
        is_plain = type(target) in (list, dict, set) or (type(target) is np.ndarray and target.base is None)
        _need(tf.is_symbolic_tensor(target) or (is_plain and id(target) not in self._old))

    def _read_own(self, value: object) -> None:
        """A local's container or iterator was made by checked code, unless it was read from elsewhere."""
        if not (is_a(value, (*_CONTAINERS, np.ndarray)) or hasattr(type(value), "__next__")):
            self._read(value)

    def _read(self, value: Any) -> None:
        value = unwrapped(value)
        if value is MISSING or is_a(value, _ATOMS) or is_a(value, tf.Tensor) or id(value) in self._old:
            return
        _need(len(self._old) < _MOST_VALUES)
        if is_a(value, (ModuleType, type, FunctionType)) or (callable(value) and _is_numpys(value)):
            _need(_is_pure_code(value))
        elif is_a(value, (MethodType, BuiltinFunctionType)):
            owner = value.__self__
            if owner is None or is_a(owner, ModuleType):
                _need(_is_pure_code(value))
            else:
                self._read(owner)
                self._ask(owner, value.__name__)
        elif is_a(value, functools.partial):
            self._read((value.func, value.args, value.keywords))
        elif is_a(value, np.ndarray):
            _need(type(value) is np.ndarray and not value.dtype.hasobject)
        else:
            _need(_is_frameworks(value) or all(map(_is_plain_class, type(value).__mro__)))
            self.meet(value)
            kind: Any = next((each for each in _CONTAINERS if is_a(value, each)), None)
            for each in list(dict.values(value) if kind is dict else kind.__iter__(value)) if kind else ():
                self._read(each)
        self._old[id(value)] = value


def _need(is_pure: bool) -> None:
    if not is_pure:
        raise SideEffect


def _own_parts(node: ast.AST) -> Iterator[ast.AST]:
    """Without the statements that it holds, which are checked when they run."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt | ast.ExceptHandler):
            yield from _own_parts(child)


def _catches_everything(node: ast.AST) -> bool:
    """Once the trace is stopped, nothing checks what such a clause goes on to run."""
    if not isinstance(node, ast.Try):
        return False
    wide = (each for each in node.handlers if not each.type or dotted(each.type) == "BaseException")
    return bool(node.finalbody) or not all(isinstance(each.body[-1], ast.Raise) for each in wide)


def _last_own_line(node: ast.stmt | ast.expr) -> int:
    if isinstance(node, ast.stmt) and hasattr(node, "body"):
        return max([node.lineno, *(getattr(each, "end_lineno", 0) for each in list(_own_parts(node))[1:])])
    return node.end_lineno or 0


def _owner(node: ast.AST) -> ast.expr | None:
    """What an attribute or an item is taken from. AutoGraph reads each name through `ld`."""
    match node:
        case ast.Call(func=ast.Attribute(value=ast.Name(id=module), attr="ld"), args=[name]):
            return name if frames.GENERATED_NAMES.fullmatch(module) else None
        case ast.Attribute(value=owner) | ast.Subscript(value=owner):
            return owner
    return None


def _step(owner: object, node: ast.expr) -> object:
    """A stored attribute or item. MISSING where code would have to run."""
    if isinstance(node, ast.Subscript):
        return item_of(owner, node.slice.value) if isinstance(node.slice, ast.Constant) else MISSING
    name = getattr(node, "attr", "")
    found = MISSING if owner is MISSING else static_attribute(owner, name)
    is_stored = is_a(owner, ModuleType) or name in fields_of(owner) or not hasattr(type(found), "__get__")
    return unwrapped(found) if is_stored and name not in _ACTING else MISSING


def _scope_of(name: str, frame: FrameType) -> FrameType | None:
    """The frame of this trace whose variable the name is. None for a global, or an older closure's."""
    code = frame.f_code
    if name in code.co_varnames or name in code.co_cellvars:
        return frame
    outer = (each for each in outwards(frame) if each.f_trace and name in code.co_freevars)
    holding = (each for each in outer if code.co_qualname.startswith(f"{each.f_code.co_qualname}."))
    return next((each for each in holding if name in each.f_code.co_cellvars), None)


def _look_up(name: str, frame: FrameType) -> tuple[object, bool]:
    """The value, and whether checked code gave it to a local."""
    code, scope = frame.f_code, _scope_of(name, frame)
    if scope is None and name not in code.co_freevars:
        return frame.f_globals.get(name, getattr(builtins, name, MISSING)), False
    given = scope and inspect.getargs(scope.f_code)
    return frame.f_locals.get(name, MISSING), bool(
        given and name not in (*given.args, given.varargs, given.varkw)
    )


def _module_of(value: object) -> str:
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return str(name or "")


def _is_numpys(value: object) -> bool:
    return _module_of(type(value)).partition(".")[0] == "numpy"


def _is_frameworks(value: object) -> bool:
    kinds = [value] if is_a(value, ModuleType) else type(value).__mro__
    return any(_module_of(each).partition(".")[0] in FRAMEWORKS for each in kinds)


def _is_checked(value: object) -> bool:
    """Whether it is a function or a class whose Python is checked as it runs."""
    if isinstance(value, FunctionType):
        return not is_trusted(value.__globals__)
    module = sys.modules.get(_module_of(value))
    is_python = isinstance(value, type) and bool(vars(value).keys() & {"__dict__", "__slots__", "__module__"})
    return is_python and not (module and is_trusted(vars(module)))


def _is_plain_class(kind: type) -> bool:
    return kind in _CONTAINERS or kind.__name__ in _PLAIN_BASES or _is_checked(kind)


def _is_pure_code(value: Any) -> bool:
    module, name = _module_of(value), getattr(value, "__name__", "")
    if module == "builtins":
        return name in _PURE_BUILTINS or (isinstance(value, type) and issubclass(value, BaseException))
    if isinstance(value, type) and _is_checked(value):
        return all(_is_plain_class(each) or _is_pure_code(each) for each in value.__mro__[1:])
    is_listed = module.partition(".")[0] in _PURE_MODULES and not module.startswith("numpy.random")
    return _is_checked(value) or (is_listed and name not in _ACTING)
