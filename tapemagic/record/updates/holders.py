"""Finds the variables in what the user declares, or names: a variable, a layer, a module or a list."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import tensorflow as tf

from tapemagic.record import objects
from tapemagic.settings import Declared, Settings
from tapemagic.source.search import Search
from tapemagic.tf import internals
from tapemagic.tf.internals import layers, optimizers
from tapemagic.trace import Line
from tapemagic.trace.updates import Expected, Variable

_DEPTH = 8
_FEW = 64
_SCALARS = (str, bytes, int, float, type(None))


class Held(NamedTuple):
    variable: Any
    path: str  # from the holder
    owner: object  # the nearest layer or module


def require_variables(declared: Declared, argument: str) -> None:
    """Raises where the holder that was given for `trains` or `frozen` has no variable."""
    holder = declared.holder
    if any(_is_real(each.variable) for each in held_by(holder)):
        return
    what = f"`{declared.name}`" if declared.name else f"this {type(holder).__name__}"
    if objects.is_layer(holder) and not getattr(holder, "built", True):
        advice = "It is not built yet: call it once, or call its `build`, before the check."
    elif objects.is_layer(holder) or isinstance(holder, tf.Module):
        advice = "If it makes its variables when it is first called, call it once before the check."
    elif tf.is_tensor(holder):
        advice = "It is a tensor, which cannot change. Give the variable that it was computed from."
    else:
        advice = "Give a variable, a layer, a model, a `tf.Module` or a list of those."
    raise ValueError(f"`{argument}` needs variables, and {what} holds none. {advice}")


def expected(settings: Settings, line: Line | None, is_due: bool) -> Expected:
    frozen = _described(
        (each.variable, declared) for declared in settings.frozen for each in held_by(declared.holder)
    )
    trains = _described(
        (variable, declared) for declared in settings.trains for variable in _should_train(declared.holder)
    )
    # The narrower declaration wins: `trains=model, frozen=base`, or `trains=head, frozen=model`.
    if trains.keys() < frozen.keys():
        parts = {key for each in settings.trains for key in identities(each.holder)}
        frozen = {key: each for key, each in frozen.items() if key not in parts}
    elif trains.keys() != frozen.keys():
        trains = {key: each for key, each in trains.items() if key not in frozen}
    return Expected(tuple(trains.values()), tuple(frozen.values()), line, is_due)


def held_by(holder: object, through: Callable[[object], bool] = lambda _: False) -> Iterator[Held]:
    """Each variable once, whether or not Keras tracks it. An optimizer's and a metric's are left out.

    Of plain objects, only the holder is searched, and those that `through` picks.
    """

    def inside(value: object, held: Held) -> Iterator[tuple[object, Held]]:
        if not (is_variable(value) or optimizers.is_optimizer(value) or objects.is_metric(value)):
            owner = value if objects.is_layer(value) or objects.is_a(value, tf.Module) else held.owner
            for step, child in _children(value, is_open=value is holder or through(value)):
                if type(child) not in _SCALARS:
                    yield child, Held(child, held.path + step, owner)

    # Depth first, so that a variable is met in its own layer, and in the order of the model.
    search = Search([(holder, Held(holder, "", holder))], inside, _DEPTH, most=math.inf, depth_first=True)
    return (held for value, held in search if is_variable(value))


def identities(holder: object) -> set[int]:
    return {key for each in held_by(holder) for key in identities_of(each.variable)}


def identities_of(variable: object) -> list[int]:
    return [internals.tensor_id(each) for each in optimizers.handles(variable)]


def is_variable(value: object) -> bool:
    return issubclass(type(value), tf.Variable) or objects.is_keras_variable(value)


def describe(variable: Any) -> Variable:
    return Variable(identities_of(variable)[0], objects.given_name(variable), bool(variable.trainable))


def _children(value: Any, is_open: bool) -> Iterator[tuple[str, object]]:
    if objects.is_a(value, dict | list | tuple) and _is_data(value):
        return
    if objects.is_a(value, dict):
        yield from (
            (f"[{key!r}]" if type(key) in _SCALARS else "", each) for key, each in list(dict.items(value))
        )
    elif objects.is_a(value, list | tuple):
        yield from ((f"[{place}]", each) for place, each in enumerate(value))
    elif objects.is_layer(value):
        fields = list(vars(value).items())
        yield from (("", each) for each in optimizers.layers_in(value, recursive=False))
        yield from ((f".{name}", each) for name, each in fields if name[0] != "_" or is_variable(each))
        yield from (("", each) for each in layers.weights_of(value))
    elif objects.is_a(value, tf.Module) or is_open:
        yield from (
            (f".{name}", each)
            for name, each in list(objects.attributes_of(value).items())
            if name[:6] != "_self_"
        )


def _is_data(container: Any) -> bool:
    """A long one, such as a replay memory, is judged by its first item."""
    if len(container) <= _FEW:
        return False
    _, first = next(iter(objects.items_of(container)))
    return not (is_variable(first) or objects.is_layer(first) or objects.is_a(first, tf.Module))


def _is_real(variable: Any) -> bool:
    dtype = optimizers.plain(variable).dtype if optimizers.handles(variable) else None
    return bool(dtype and (dtype.is_floating or dtype.is_complex))


def _should_train(holder: object) -> list[Any]:
    """Of a model, its trainable part. What is wholly frozen was named, so it is still expected to train."""
    if isinstance(holder, list | tuple | dict):
        items = holder.values() if isinstance(holder, dict) else holder
        return [variable for each in items for variable in _should_train(each)]
    variables = [each.variable for each in held_by(holder)]
    if not objects.is_layer(holder):
        return [each for each in variables if each.trainable] or variables
    weights = {id(each) for each in layers.weights_of(holder)}
    untracked = [each for each in variables if id(each) not in weights and each.trainable]
    return [*(trainable_weights(holder) or optimizers.parameters_of(holder)), *untracked] or variables


def trainable_weights(layer: Any) -> list[Any]:
    try:
        return list(layer.trainable_weights)
    except ValueError:  # a model of Keras 2 that is not built
        return []


def _described(found: Iterator[tuple[Any, Declared]]) -> dict[int, tuple[Variable, str]]:
    described = {}
    for variable, declared in found:
        if _is_real(variable):
            known = describe(variable)
            if variable is declared.holder and declared.name:
                known = known._replace(name=declared.name)
            described[known.identity] = (known, declared.name)
    return described
