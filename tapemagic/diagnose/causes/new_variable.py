"""The value was wrapped in a new variable."""

from tapemagic.diagnose.claims import Scene, Wording, listed, quoted
from tapemagic.syntax.modules import argument, brief

CODE = "new-variable"


def describe(scene: Scene, index: int, sources: int) -> Wording:
    node = scene.nodes[index]
    code = brief(argument(scene.call(node, "Variable"), 0, "initial_value", "initializer"))
    name = scene.assigned_name(node)
    return Wording(
        f"{quoted(code, 'the value')} becomes the initial value of a new variable",
        "a new variable is a fresh leaf: it copies the value "
        f"and has no tie to {listed(scene.names(sources))}",
        f"drop the variable and keep the tensor{f': `{name} = {code}`' if name and code else ''}",
    )
