"""Brings a file of format 1 up to date, in memory. Its answers and explanations stay the same."""

from typing import Any

from limner.model.onnx_schema import INT, INTS, Graph, Model

_SIGNS = [
    "outside the principal axes",
    "far along the principal axes",
    "unusual detector totals",
    "far from every prototype",
    "bright border",
    "dark border",
    "low contrast",
]


def card_fields(fields: dict[str, Any]) -> dict[str, Any]:
    if isinstance(recipe := fields.get("recipe"), dict):
        recipe |= {"features": "detectors", "rotate": False}
    return fields | {"signs": _SIGNS}


def sign_output(model: bytes) -> bytes:
    """What to append to a model for the output `sign`: the largest of what `strangeness` takes."""
    graph, extra = Graph.FromString(Model.FromString(model).graph), Graph()
    (largest,) = (node for node in graph.node if b"strangeness" in node.output)
    (like,) = (output for output in graph.output if output.name == b"best_guess")
    node = extra.node.add(op_type=b"ArgMax", input=largest.input[:1], output=[b"sign"])
    node.attribute.add(name=b"axis", i=1, type=INT)
    node.attribute.add(name=b"keepdims", i=0, type=INT)
    extra.output.add(name=b"sign", type=like.type)
    return bytes(Model(graph=extra.SerializeToString()).SerializeToString())


def explainer(fragment: bytes) -> bytes:
    """Gives each Transpose, all of matrices, a `perm`: onnxruntime 1.23 to 1.30 abort without."""
    graph = Graph.FromString(Model.FromString(fragment).graph)
    for node in graph.node:
        if node.op_type == b"Transpose" and not node.attribute:
            node.attribute.add(name=b"perm", ints=[1, 0], type=INTS)
    return bytes(Model(graph=graph.SerializeToString()).SerializeToString())
