"""What may be the TensorFlow equals of NumPy's, SciPy's and `math`'s functions. The trial decides."""

from __future__ import annotations

from typing import NamedTuple


class Equal(NamedTuple):
    """`name` takes the same arguments. Each template is another spelling, for calls with just its fields.

    A field that is written `{a:atom}` gets brackets where it needs them.
    """

    parameters: tuple[str, ...]
    name: str = ""
    templates: tuple[str, ...] = ()


def _same(parameters: str, renamed: str, module: str = "") -> dict[str, Equal]:
    pairs = (each.partition("=")[::2] for each in renamed.split())
    return {old: Equal(tuple(parameters.split()), new or module + old) for old, new in pairs}


def _spelled(parameters: str, *templates: str, name: str = "") -> Equal:
    return Equal(tuple(parameters.split()), name, templates)


_ELEMENTWISE = {
    **_same(
        "x", "exp sqrt square abs absolute=abs fabs=abs negative sin cos tan tanh sinh cosh asin acos atan"
    ),
    **_same("x", "arcsin=asin arccos=acos arctan=atan arcsinh=asinh arccosh=acosh arctanh=atanh"),
    **_same("x", "log log1p expm1 reciprocal erf erfc lgamma", "math."),
    **_same("x y", "maximum minimum add subtract multiply divide true_divide=divide pow power=pow"),
    **_same("x y", "atan2 arctan2=atan2"),
    "log2": _spelled("x", "{tf}.math.log({x}) / {tf}.math.log({tf}.cast(2.0, {dtype}))"),
    "log10": _spelled("x", "{tf}.math.log({x}) / {tf}.math.log({tf}.cast(10.0, {dtype}))"),
    "hypot": _spelled("x y", "{tf}.sqrt({tf}.square({x}) + {tf}.square({y}))"),
}
_REDUCTIONS = {
    **_same("a axis keepdims", "sum mean max min prod amax=reduce_max amin=reduce_min", "reduce_"),
    **_same("a axis keepdims", "std var=math.reduce_variance average=reduce_mean", "math.reduce_"),
}
_PRODUCTS = ("{tf}.tensordot({a}, {b}, axes=1)", "{tf}.tensordot({a}, {b}, axes=[[-1], [-2]])")
_FLAT = "{tf}.reshape({a}, [-1])"
NUMPY = {
    **_ELEMENTWISE,
    **_REDUCTIONS,
    **dict.fromkeys(
        ("array", "asarray", "asanyarray", "ascontiguousarray", "float32", "float64", "copy"),
        _spelled("a dtype", "{a}", "{tf}.stack({a})", "{tf}.cast({a}, {dtype})"),
    ),
    **_same("condition x y", "where"),
    **_same("a shape", "reshape"),
    **_same("a perm", "transpose"),
    **_same("a axis", "squeeze expand_dims stack"),
    **_same("a", "trace=linalg.trace linalg.det linalg.inv linalg.cholesky linalg.eigvalsh"),
    **_same("a ord axis keepdims", "linalg.norm=norm"),
    **_same("a full_matrices compute_uv", "linalg.svd"),
    **_same("equation a b c d", "einsum"),
    "clip": _spelled(
        "a low high", "{tf}.maximum({a}, {low})", "{tf}.minimum({a}, {high})", name="clip_by_value"
    ),
    "concatenate": _spelled(
        "a axis=0", "{tf}.concat({a}, axis={axis})", "{tf}.concat({tf}.unstack({a}), axis={axis})"
    ),
    "vstack": _spelled("a", "{tf}.concat({a}, axis=0)", "{tf}.stack({a})"),
    "hstack": _spelled("a", "{tf}.concat({a}, axis=0)", "{tf}.concat({a}, axis=1)", "{tf}.stack({a})"),
    "ravel": _spelled("a", _FLAT),
    "sort": _spelled("a axis=-1", "{tf}.sort({a}, axis={axis})"),
    "cumsum": _spelled(
        "a axis", "{tf}.cumsum({a}, axis={axis})", "{tf}.cumsum({a})", "{tf}.cumsum(" + _FLAT + ")"
    ),
    "diff": _spelled(
        "a n=1 axis=-1",
        "{a:atom}[..., 1:] - {a:atom}[..., :-1]",
        "{tf}.experimental.numpy.diff({a}, axis={axis})",
        "{tf}.experimental.numpy.diff({a}, {n}, axis={axis})",
    ),
    "dot": _spelled("a b", *_PRODUCTS, "{a:atom} * {b:atom}"),
    "matmul": _spelled("a b", "{a:atom} @ {b:atom}", *_PRODUCTS),
    "outer": _spelled(
        "a b",
        "{tf}.tensordot({a}, {b}, axes=0)",
        "{tf}.tensordot(" + _FLAT + ", {tf}.reshape({b}, [-1]), axes=0)",
    ),
}
SPECIAL = {
    **_same("x", "erf erfc erfinv digamma gammaln=math.lgamma expit=sigmoid i0=math.bessel_i0", "math."),
    **_same("a axis keepdims", "logsumexp", "reduce_"),
    "softmax": _spelled(
        "a axis",
        "{tf}.nn.softmax({a}, axis={axis})",
        "{tf}.exp({a:atom} - {tf}.reduce_logsumexp({a}))",
    ),
    "log_softmax": _spelled(
        "a axis", "{tf}.nn.log_softmax({a}, axis={axis})", "{a:atom} - {tf}.reduce_logsumexp({a})"
    ),
}
STATISTICS = _same(
    "a", "mean fmean=reduce_mean pstdev=math.reduce_std pvariance=math.reduce_variance", "reduce_"
)
BY_MODULE = {"statistics": STATISTICS, "numpy": NUMPY, "math": _ELEMENTWISE, "scipy.special": SPECIAL}
BY_FULL_NAME = {
    f"{module}.{name}": each for module, table in BY_MODULE.items() for name, each in table.items()
}
# The parameters that take the numbers to compute with, and not an axis or a shape.
DATA = frozenset({"a", "b", "c", "d", "x", "y", "low", "high"})
# They give a shape, an index or a test, and take a tensor as they take an array.
WITHOUT_SLOPE = frozenset(
    {"argmax", "argmin", "argsort", "choice", "int", "len", "isnan", "isfinite", "isinf", "allclose", "shape"}
    | {"zeros_like", "ones_like", "isinstance", "str", "format", "print", "multinomial", "binomial", "bool"}
)
