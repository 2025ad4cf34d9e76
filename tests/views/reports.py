"""Reports built by hand, so that a view is tested apart from the diagnosis."""

from dataclasses import replace
from itertools import pairwise

from tapemagic.report import (
    ChainPoint,
    Edit,
    Finding,
    FlowEdge,
    FlowNode,
    GradientCall,
    Location,
    Related,
    Report,
    Source,
    Term,
    Unseen,
    Watched,
)

HOSTILE = '</script><img src=x onerror="window.pwned=1"><b>$x$%{y}&amp;'


def at(line, code, **more):
    return Location(2, None, line, code, **more)


def finding(**changed):
    base = Finding(
        id="f1",
        cause="state-write",
        severity="error",
        sources=("w",),
        message="no gradient reaches `w`",
        label="`new` is stored in the variable `history`",
        why="`loss` reads `history`, and a variable keeps a value but not how it was computed",
        fix="append `new` to a list",
        location=at(14, "history[t].assign(new)", function="Recurrent.__call__", span=(11, 22)),
        runs=6,
    )
    return replace(base, **changed)


def source(name="w", status="ok", norm=0.5, **more):
    return Source(name, (3, 5), "float32", True, True, status, norm, status, node=name, **more)


def call(*sources, **more):
    base = GradientCall(at(20, "tape.gradient(loss, w)"), "gradient", "loss", False, 1, sources)
    return replace(base, **more)


def healthy():
    return Report((call(source()),))


def cut(name="w"):
    """The gradient of one source is cut, and that of another is whole."""
    found = finding(sources=(name,), message=f"no gradient reaches `{name}`")
    nodes = (
        FlowNode(name, "source", name, False, shape=(3, 5), dtype="float32"),
        FlowNode("b", "source", "b", True, norm=0.5),
        FlowNode("new", "statement", f"new = tanh({name})", False, at(13, f"new = tanh({name})"), runs=6),
        FlowNode("write", "statement", found.location.code, False, found.location, runs=6, findings=("f1",)),
        FlowNode(
            "loss", "target", "loss", True, at(19, "loss = mean(history) + b"), (), 1, (), "float32", 1.0
        ),
    )
    edges = (
        FlowEdge(name, "new", "dead"),
        FlowEdge("new", "write", "dead"),
        FlowEdge("write", "loss", "cut", finding="f1"),
        FlowEdge("b", "loss", "live", 0.5),
    )
    watched = (Watched("scale", (), "float32", True),)
    sources = source(name, "none", None), source("b")
    return Report(
        (call(*sources, nodes=nodes, edges=edges, findings=("f1",), also_watched=watched),), (found,)
    )


def with_fix():
    """A cut whose fix has edits in two cells."""
    edits = (
        Edit(2, None, 14, "        history[t].assign(new)", "        history.append(new)"),
        Edit(1, None, 3, "history = tf.Variable(\n    tf.zeros([6, 4]))", "history = []"),
        Edit(2, None, 8, "    for t in range(6):", "    history.clear()\n    for t in range(6):"),
    )
    fixed = finding(edits=edits, safety="exact", afterwards="run cell 1 again")
    return replace(cut(), findings=(fixed,))


def trained(steps=40):
    """A loop with updates, a loss of three terms, and a replay."""

    def falling(start, every=1):
        return tuple(start / (1 + step) if step % every == every - 1 else None for step in range(steps))

    sources = tuple(
        source(
            name,
            norm=size / steps,
            history=falling(size),
            updated=True,
            update=size / 100 / steps,
            update_history=falling(size / 100, 4),
            error=3e-7,
            verified=True,
        )
        for name, size in (("net/kernel", 8.0), ("net/bias", 0.4))
    )
    terms = (
        Term("pde", 124 / steps, ("net/kernel", "net/bias"), 1966.0, 0.05, falling(124.0)),
        Term("0.1 * boundary", 2 / steps, ("net/bias",), 0.02, -0.91, falling(2.0)),
        Term("offset", 1.0, (), 0.0, None, (1.0,) * steps),
    )
    history = {"history_steps": tuple(range(1, steps + 1)), "loss_history": falling(127.0)}
    return Report((call(*sources, steps=steps, terms=terms, **history),))


def hostile():
    """`HOSTILE` in every text that comes from the user."""
    report = cut(HOSTILE)
    place = Location(None, HOSTILE, 3, HOSTILE, HOSTILE)
    found = replace(
        report.findings[0],
        label=HOSTILE,
        why=HOSTILE,
        fix=HOSTILE,
        location=replace(place, file=None),
        related=(Related(HOSTILE, place),),
        chain=(ChainPoint(HOSTILE, 1.0), ChainPoint(HOSTILE, 1e-9)),
        edits=(Edit(None, HOSTILE, 3, HOSTILE, HOSTILE * 2, above=HOSTILE, below=HOSTILE),),
        safety="review",
        afterwards=HOSTILE,
        caution=HOSTILE,
        no_edit=HOSTILE,
    )
    first = report.gradient_calls[0]
    looped = replace(
        first,
        target=HOSTILE,
        steps=2,
        history_steps=(1, 2),
        loss_history=(2.0, 1.0),
        unmeasured_reason=HOSTILE,
        terms=(Term(HOSTILE, 1.0, (HOSTILE,), 1.0, 0.5, (2.0, 1.0)),),
        sources=tuple(replace(each, history=(0.5, each.norm)) for each in first.sources),
    )
    return Report((looped, first), (found,), (Unseen(HOSTILE, place),), "raised", HOSTILE)


def deep(layers=120, cut_at=70, steps=30):
    """A chain of layers in blocks of six, with a skip around each block and one cut."""
    names = [f"block{index // 6}_dense{index % 6}" for index in range(layers)]
    nodes, edges, sources = [], [], []
    for index, name in enumerate(names):
        live = index > cut_at
        norms = [10 ** ((index - layers) / 25) / (1 + step) if live else None for step in range(steps)]
        findings = ("f1",) if index == cut_at else ()
        kernel = f"{name}/kernel"
        nodes.append(FlowNode(name, "layer", name, live, group=("net",), norm=norms[-1], findings=findings))
        nodes.append(FlowNode(kernel, "source", kernel, live))
        edges.append(FlowEdge(kernel, name, "live" if live else "dead", norms[-1]))
        sources.append(source(kernel, "ok" if live else "none", norms[-1], history=tuple(norms)))
    skips = [(index, index + 5) for index in range(0, layers - 5, 6) if not index <= cut_at < index + 5]
    names.append("loss")
    nodes.append(FlowNode("loss", "target", "loss", True))
    for start, end in [*pairwise(range(layers + 1)), *skips]:
        state = "cut" if start == cut_at else "live" if start > cut_at else "dead"
        norm = sources[start].norm
        edges.append(FlowEdge(names[start], names[end], state, norm, "f1" if state == "cut" else None))
    stranded = tuple(each.name for each in sources if each.status == "none")
    looped = call(
        *sources,
        nodes=tuple(nodes),
        edges=tuple(edges),
        findings=("f1",),
        steps=steps,
        history_steps=tuple(range(1, steps + 1)),
        loss_history=tuple(2 / (1 + step) for step in range(steps)),
    )
    return Report((looped,), (finding(sources=stranded),))


def odd_norms():
    """One source of each status, over three steps, with a note and a fault of tapemagic's own."""
    sources = (
        source("small", history=(1.0, 0.1, 1e-3), norm=1e-3),
        source("large", history=(1.0, 10.0, 250.0), norm=250.0),
        source("halved", "partial", history=(0.5, 0.5, 0.5)),
        source("flat", "zero", 0.0, history=(1.0, 0.0, 0.0)),
        source("absent", "none", None, history=(None, None, None)),
        source("blown", "non-finite", None, history=(1.0, "inf", "nan")),
        source("hidden", "unmeasured", None, history=(None, None, None)),
    )
    chain = tuple(ChainPoint(f"dense_{index}", 10.0 ** (index - 12)) for index in range(12))
    findings = (
        finding(
            cause="vanishing",
            severity="warning",
            sources=("small",),
            chain=chain,
            inferred=True,
            first_step=2,
        ),
        finding(id="f2", cause="stop-gradient", severity="note", message="`target` is held still on purpose"),
    )
    looped = call(
        *sources,
        steps=3,
        history_steps=(1, 2, 3),
        loss_history=(3.0, 2.0, "nan"),
        findings=("f1", "f2"),
        unmeasured_reason="the graph draws seeded random numbers",
    )
    return Report((looped,), findings, (Unseen("KeyError: 7", internal=True),))
