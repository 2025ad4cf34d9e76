"""Runs one expression on the trial's own values. It can call nothing but what is listed here."""

from __future__ import annotations

import ast
import copy
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from tapemagic.fixes.arrays import equals, tensors
from tapemagic.fixes.refusal import Unsafe
from tapemagic.source import names
from tapemagic.source.modules import Located
from tapemagic.source.values import MISSING, fields_of, is_a

LARGEST = 2**20  # elements of one array

_BUILTINS = "abs bool enumerate float int len list max min pow range reversed round slice sum tuple zip"
_NUMPY = (
    "argmax argmin argsort around broadcast_to column_stack corrcoef count_nonzero cov cumprod diag "
    "diag_indices flatnonzero flip ix_ linalg.pinv linalg.solve median meshgrid moveaxis newaxis nonzero "
    "ones_like pad percentile repeat roll round shape size split swapaxes take tile tril tril_indices triu "
    "triu_indices unique zeros_like"
)
_PURE = frozenset(
    equals.BY_FULL_NAME.keys()
    | {f"numpy.{name}" for name in _NUMPY.split()}
    | {f"builtins.{name}" for name in _BUILTINS.split()}
    | {"tensorflow.constant", "tensorflow.convert_to_tensor"}
)
_MAKERS = ("arange", "eye", "full", "identity", "linspace", "ones", "zeros")
_DRAWS = ("choice", "integers", "normal", "permutation", "rand", "randint", "randn", "random", "uniform")
_METHODS = ("argmax", "argmin", "argsort", "astype", "flatten", "item", "numpy", "tolist")
ATTRIBUTES = ("T", "dtype", "ndim", "shape", "size")


class TooLarge(Unsafe):
    def __init__(self) -> None:
        super().__init__("the arrays are too large to try the new code on")


def library_object(full_name: str) -> object:
    """MISSING for one that may have side effects. Random numbers come from a generator of our own."""
    module, _, name = full_name.rpartition(".")
    if module == "numpy.random":
        if name in ("default_rng", "RandomState"):
            return lambda *_, **__: getattr(np.random, name)(0)
        return partial(_draw, name, np.random.RandomState(0)) if name in _DRAWS else MISSING
    if module == "numpy" and name in _MAKERS:
        return partial(_make, getattr(np, name), 2 if name in ("eye", "identity") else 1)
    found = fields_of(sys.modules.get(module)).get(name, MISSING)
    is_constant = module in ("numpy", "math") and is_a(found, (float, np.ufunc))
    is_dtype = module in ("numpy", "tensorflow") and tensors.is_dtype(found)
    return found if full_name in _PURE or is_constant or is_dtype else MISSING


def has_own_operators(maker: str) -> bool:
    """Whether the function makes a matrix or a masked array, for which no plain array can stand."""
    return maker in ("numpy.matrix", "numpy.asmatrix") or maker.startswith(("scipy.sparse.", "numpy.ma."))


def is_method(name: str) -> bool:
    """Whether it leaves an array, and everything else, as it was."""
    return name != "sort" and name in (*_METHODS, *_DRAWS, *equals.NUMPY)


def parts_of(node: ast.AST) -> Iterator[ast.expr]:
    """The operands within a display, a slice or a keyword; otherwise the node itself, unless a literal."""
    is_number = isinstance(node, ast.UnaryOp) and isinstance(node.operand, ast.Constant)
    if isinstance(node, ast.List | ast.Tuple | ast.Slice | ast.Starred | ast.keyword):
        for each in ast.iter_child_nodes(node):
            yield from parts_of(each)
    elif isinstance(node, ast.expr) and not (is_number or isinstance(node, ast.Constant)):
        yield node


def parsed(code: str) -> Located:
    """An expression or an assignment."""
    try:
        return ast.parse(f"(\n{code}\n)", mode="eval").body
    except SyntaxError:
        return ast.parse(code).body[0]


def function_of(
    code: Located, operands: Sequence[Located], shrink: Callable[[int], int]
) -> Callable[..., Any]:
    """The code as a function of these operands, each of which is known by its text."""
    aliases = {ast.unparse(each): f"_{at}" for at, each in enumerate(operands)}

    class Abstract(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            if isinstance(node, ast.expr) and (name := aliases.get(ast.unparse(node))):
                return ast.Name(name, getattr(node, "ctx", ast.Load()))
            if isinstance(node, ast.Constant) and type(node.value) is int:
                return ast.Constant(shrink(node.value))
            match node:
                case ast.Call(func=ast.Attribute(value=owner, attr=method) as callee) if (
                    method in _DRAWS and ast.unparse(callee) not in aliases
                ):
                    given = [ast.Constant(method), owner, *node.args]
                    node = ast.Call(ast.Name("_draw", ast.Load()), given, node.keywords)
            return self.generic_visit(node)

    body = Abstract().visit(parsed(ast.unparse(code)))
    statement = body if isinstance(body, ast.stmt) else ast.Assign([ast.Name("_result", ast.Store())], body)
    (result,) = names.bound(statement)
    compiled = compile(ast.fix_missing_locations(ast.Module([statement], [])), __file__, "exec")

    def run(*values: Any) -> Any:
        # A library's warning looks into `__name__`, and its lazy import into the builtins.
        scope: dict[str, Any] = {"__builtins__": {"__import__": __import__}, "__name__": __name__}
        scope |= {"_draw": _draw} | {f"_{at}": each for at, each in enumerate(values)}
        if isinstance(statement, ast.AugAssign):
            scope[result] = copy.copy(scope[result])
        exec(compiled, scope)
        return scope[result]

    return run


def _draw(name: str, generator: object, *args: Any, **options: Any) -> Any:
    return _make(getattr(generator, name), 1, *args, **options)


def _make(function: Callable[..., Any], power: int, *args: Any, **options: Any) -> Any:
    given = (each if isinstance(each, tuple | list) else [each] for each in (*args, *options.values()))
    lengths = [
        abs(int(each)) for group in given for each in group if isinstance(each, int | np.integer) and each
    ]
    if math.prod(lengths) ** power > LARGEST:
        raise TooLarge
    return function(*args, **options)
