"""Packs the graph, its card and its attachments into the bytes of one ONNX file."""

import base64
import dataclasses
import hashlib
from collections import Counter

import numpy as np
import onnx
import spox

from limner.model.card import ModelCard, Thresholds
from limner.model.file import CARD_KEY, EXPLAINER_KEY, sealed
from limner_exporter.features.feature_map import FeatureMap
from limner_exporter.graph.running import build
from limner_exporter.graph.tensors import reshape, weight_names
from limner_exporter.head.deciding import Calibration
from limner_exporter.head.evidence import explain
from limner_exporter.head.scoring import Head

# In the order of format 1, which a caller of plain onnxruntime may rely on.
_OUTPUTS = (
    *("scores", "probabilities", "best_guess", "confidence"),
    *("strangeness", "outcome", "prototype", "sign"),
)


def assemble(
    feature_map: FeatureMap,
    head: Head,
    calibration: Calibration,
    card: ModelCard,
    attachments: dict[str, bytes],
) -> bytes:
    with weight_names() as names:
        model, explaining = _whole_model(feature_map, head, calibration)
    model.producer_name = "limner"
    _name_outputs_directly(model.graph)
    _name_constants(model.graph, names)
    _fix_thresholds(model.graph, card.thresholds)
    explainer = _split_off(model.graph, explaining).SerializeToString()
    checksum = hashlib.sha256(model.graph.SerializeToString()).hexdigest()
    metadata = {CARD_KEY: dataclasses.replace(card, graph_sha256=checksum).to_json()}
    for key, data in {EXPLAINER_KEY: explainer, **attachments}.items():
        metadata[key] = base64.b64encode(data).decode()
    onnx.helper.set_model_props(model, metadata)
    return sealed(model.SerializeToString())


def _whole_model(
    feature_map: FeatureMap, head: Head, calibration: Calibration
) -> tuple[onnx.ModelProto, set[str]]:
    """Also names the outputs that only Explain needs."""
    images = spox.argument(spox.Tensor(np.uint8, ("N", *feature_map.framing.shape)))
    thresholds = {
        field.name: spox.argument(spox.Tensor(np.float32, ()))
        for field in dataclasses.fields(Thresholds)
    }
    detected, tones = feature_map.measure(images)
    scored = head.score(detected.features, tones)
    nearest = head.prototypes.nearest_of_class(scored.closeness, scored.best_guess)
    outputs = {"scores": scored.scores, "best_guess": scored.best_guess}
    outputs |= calibration.decide(scored.logits, scored.signs, **thresholds)
    outputs["prototype"] = reshape(nearest, -1)
    reasons = explain(detected, scored, head, len(feature_map.channels))
    outputs = {name: outputs[name] for name in _OUTPUTS}
    return build({"images": images, **thresholds}, outputs | reasons), set(reasons)


def _name_constants(graph: onnx.GraphProto, names: dict[bytes, str]) -> None:
    """Stores each distinct constant once, under its name if it was given one."""
    stored: dict[bytes, onnx.TensorProto] = {}
    renamed, uses = {}, Counter[str]()
    for given in graph.initializer:
        tensor = onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(given))
        if (content := tensor.SerializeToString()) not in stored:
            name = names.get(tensor.raw_data, "constant")
            uses[name] += 1
            tensor.name, stored[content] = f"{name}.{uses[name]}".removesuffix(".1"), tensor
        renamed[given.name] = stored[content].name
    del graph.initializer[:]
    graph.initializer.extend(stored.values())
    _rename(graph, renamed)


def _name_outputs_directly(graph: onnx.GraphProto) -> None:
    """spox ends each output in an Identity node, and a lone image's cost is the node count."""
    outputs = {output.name for output in graph.output}
    sources = {node.input[0]: node.output[0] for node in graph.node if node.op_type == "Identity"}
    direct = {source: name for source, name in sources.items() if name in outputs}
    for place in reversed(range(len(graph.node))):
        if graph.node[place].output[0] in direct.values():
            del graph.node[place]
    _rename(graph, direct)


def _rename(graph: onnx.GraphProto, new_names: dict[str, str]) -> None:
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [new_names.get(name, name) for name in names]


def _fix_thresholds(graph: onnx.GraphProto, thresholds: Thresholds) -> None:
    """Turns them from inputs into named initializers, which a session can still replace."""
    del graph.input[1:]
    for name, value in dataclasses.asdict(thresholds).items():
        graph.initializer.append(onnx.numpy_helper.from_array(np.array(value, np.float32), name))


def _split_off(graph: onnx.GraphProto, outputs: set[str]) -> onnx.ModelProto:
    """Moves `outputs`, and the nodes that only they need, to a fragment that can be merged back.

    ONNX Runtime runs every node of a graph, whichever outputs are asked for.
    """
    needed = {output.name for output in graph.output} - outputs
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
    fragment = onnx.ModelProto()
    for place in reversed(range(len(graph.node))):
        if not needed.intersection(graph.node[place].output):
            fragment.graph.node.insert(0, graph.node.pop(place))
    for output in [output for output in graph.output if output.name in outputs]:
        fragment.graph.output.append(output)
        graph.output.remove(output)
    for place in reversed(range(len(graph.initializer))):
        if graph.initializer[place].name not in needed:
            fragment.graph.initializer.insert(0, graph.initializer.pop(place))
    return fragment
