"""Packs the graph, its card and its attachments into the bytes of one ONNX file."""

import base64
import dataclasses
import hashlib

import numpy as np
import onnx
import spox

from limner.arrays import Pixels
from limner.model.card import ModelCard, Thresholds
from limner.model.file import CARD_KEY, EXPLAINER_KEY, PICTURES_KEY
from limner.model.pictures import pack_pictures
from limner_exporter.graph.classifier import Calibration, Head, decide, score
from limner_exporter.graph.evidence import explain
from limner_exporter.graph.features import image_input
from limner_exporter.graph.running import build
from limner_exporter.recipe import Recipe

_SHARED_BYTES = 1024  # equal constants above this size are stored once


def assemble(
    recipe: Recipe, head: Head, calibration: Calibration, card: ModelCard, pictures: Pixels | None
) -> bytes:
    images = image_input(recipe.framing)
    thresholds = {
        field.name: spox.argument(spox.Tensor(np.float32, ()))
        for field in dataclasses.fields(Thresholds)
    }
    scored = score(images, recipe, head)
    verdicts = decide(scored, head, calibration, **thresholds)
    reasons = explain(scored, verdicts["best_guess"], recipe, head)
    model = build({"images": images, **thresholds}, verdicts | reasons)
    model.producer_name = "limner"
    _store_constants_once(model.graph)
    _name_outputs_directly(model.graph)
    _fix_thresholds(model.graph, card.thresholds)
    attachments = {EXPLAINER_KEY: _split_off(model.graph, set(reasons)).SerializeToString()}
    if pictures is not None:
        attachments[PICTURES_KEY] = pack_pictures(pictures)
    checksum = hashlib.sha256(model.graph.SerializeToString()).hexdigest()
    metadata = {key: base64.b64encode(data).decode() for key, data in attachments.items()}
    card_json = dataclasses.replace(card, graph_sha256=checksum).to_json()
    onnx.helper.set_model_props(model, {CARD_KEY: card_json, **metadata})
    return bytes(model.SerializeToString())


def _store_constants_once(graph: onnx.GraphProto) -> None:
    first_names: dict[bytes, str] = {}
    renamed = {}
    for node in [node for node in graph.node if node.op_type == "Constant"]:
        tensor, name = node.attribute[0].t, node.output[0]
        tensor.CopyFrom(
            onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor))
        )  # as raw bytes
        if (
            len(tensor.raw_data) > _SHARED_BYTES
            and (first := first_names.setdefault(tensor.SerializeToString(), name)) != name
        ):
            renamed[name] = first
            graph.node.remove(node)
    _rename(graph, renamed)


def _name_outputs_directly(graph: onnx.GraphProto) -> None:
    """spox ends each output in an Identity node, and a lone image's cost is the node count."""
    identities = [node for node in graph.node if node.op_type == "Identity"]
    for node in identities:
        graph.node.remove(node)
    _rename(graph, {node.input[0]: node.output[0] for node in identities})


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
    return fragment
