"""A user's own frozen network, from an ONNX file. docs/features.md has the contract."""

import hashlib
import math
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnx.inliner
import spox
from spox import Var

from limner.errors import InvalidInputError, ProviderError
from limner.images.framing import Framing
from limner.model.file import CARD_KEY
from limner_exporter.features.network import (
    MOST_LAYOUT_TERMS,
    Look,
    Network,
    Size,
    layout_of,
    standardised,
)
from limner_exporter.features.network_presets import Sight, network_presets
from limner_exporter.graph.running import Runner
from limner_exporter.graph.tensors import OPSET, floats, integers, op, reshape
from limner_exporter.recipe import Preset

_MOST_BYTES = 2**30  # an ONNX file holds under 2 GiB, and the model file needs room for its head
_MOST_FEATURES = 4096
_ENOUGH_FEATURES = 2048  # a map with fewer channels also gives their layout
_LEAST_SIDE, _MOST_SIDE = 8, 1024
_USUAL_STRIDE = 32
_TOLERANCE = 1e-4  # of the largest feature: how far batching may move one


class ContractError(InvalidInputError):
    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(f"{path} cannot be a feature map: {problem} (see docs/features.md)")


class OnnxNetwork(NamedTuple):
    path: Path
    model: onnx.ModelProto
    digest: str
    takes_bytes: bool
    is_channels_last: bool
    has_colour: bool
    size: Size | None  # None: it takes any

    @classmethod
    def read(cls, path: Path) -> "OnnxNetwork":
        model = _standard(path, _loaded(path))
        kind = model.graph.input[0].type.tensor_type
        shape = [axis.dim_value if axis.dim_value > 0 else None for axis in kind.shape.dim]
        if kind.elem_type not in (onnx.TensorProto.FLOAT, onnx.TensorProto.UINT8):
            name = onnx.TensorProto.DataType.Name(kind.elem_type).lower()
            raise ContractError(path, f"its input is {name}, and must be float32 or uint8")
        if len(shape) != 4 or not {shape[1], shape[3]} & {1, 3}:
            shown = ", ".join(str(size or "?") for size in shape)
            wanted = "[N, C, H, W] or [N, H, W, C], where C is 1 or 3"
            raise ContractError(path, f"its input is [{shown}], and must be {wanted}")
        if shape[0]:
            raise ContractError(path, f"its batch size is fixed at {shape[0]}; make it dynamic")
        is_last = shape[1] not in (1, 3)
        channels, height, width = (shape[3], *shape[1:3]) if is_last else shape[1:]
        if bool(height) != bool(width):
            raise ContractError(path, "its height and width must both be fixed, or both dynamic")
        size = (height, width) if height and width else None
        if size and not _LEAST_SIDE <= min(size) <= max(size) <= _MOST_SIDE:
            raise ContractError(path, f"its sides must be from {_LEAST_SIDE} to {_MOST_SIDE}")
        digest = hashlib.sha256(model.SerializeToString()).hexdigest()
        takes_bytes = kind.elem_type == onnx.TensorProto.UINT8
        return cls(path, model, digest, takes_bytes, is_last, channels == 3, size)

    def applied(self, planes: Var) -> Var:
        """`planes` is [N, 1 or 3, H, W] in 0..255; only one if the network takes one."""
        if self.takes_bytes:
            planes = op.add(planes, floats(np.full((3 if self.has_colour else 1, 1, 1), 0.5)))
            planes = op.cast(op.clip(planes, floats(0), floats(255)), to=np.uint8)
        else:
            planes = standardised(planes) if self.has_colour else op.div(planes, floats(255))
        if self.is_channels_last:
            planes = op.transpose(planes, perm=[0, 2, 3, 1])
        (output,) = spox.inline(self.model)(planes).values()
        return op.cast(output, to=np.float32)

    def tried(self, size: Size) -> tuple[int, ...]:
        """Checks it on a few made-up pictures, and gives the shape of one picture's output."""
        shape = (3 if self.has_colour else 1, *size)
        noise = np.random.default_rng(0).random((3, *shape), np.float32)
        planes = noise * np.array([255, 60, 160], np.float32).reshape(3, 1, 1, 1)
        try:
            run = Runner(self.applied, np.float32, shape)
            run.rows_a_run = len(planes)
            together, alone = run(planes), run(planes[1:2])
        except Exception as error:  # onnx's and onnxruntime's share no base
            cause = str(error).removesuffix("; export the model again")
            verb = "" if isinstance(error, ProviderError) else "it fails on images: "
            raise ContractError(self.path, verb + _brief(cause)) from None
        if problem := _output_problem(together, alone):
            raise ContractError(self.path, problem)
        return together.shape[1:]


@dataclass(frozen=True, kw_only=True)
class Imported(Network):
    name = "imported"

    network: OnnxNetwork = field(compare=False, repr=False)
    output_shape: tuple[int, ...]

    @property
    def channels(self) -> list[str]:
        return [f"network {self.network.digest[:12]}"]  # a model holds no file name

    def look(self, planes: Var) -> Look:
        output, shape = self.network.applied(planes), self.output_shape
        output = reshape(output, -1, *shape)  # the file itself may not give these sizes
        if len(shape) == 2:  # a transformer's tokens
            output, shape = op.transpose(output, perm=[0, 2, 1]), shape[::-1]
        maps = reshape(output, -1, *shape, *[1] * (3 - len(shape)))
        is_picture = len(shape) == 3 and min(shape[1:]) > 2
        terms = np.clip(_ENOUGH_FEATURES // shape[0], 1, MOST_LAYOUT_TERMS) if is_picture else 1
        features = layout_of(maps, int(terms))
        activity = op.reduce_l2(
            maps if is_picture else reshape(features, 0, -1, 1, 1), integers([1])
        )
        return Look([(features, 1.0)], activity)


def presets(path: Path) -> dict[str, Preset]:
    network = OnnxNetwork.read(path)
    side = round(math.sqrt(math.prod(network.size or Network.seen)))
    tried = cache(network.tried)
    tried(network.size or Network.seen)  # before the data is read

    def make(framing: Framing, cell: int, seen: Size) -> Network:
        framing = replace(framing, colour=framing.colour and network.has_colour)
        return Imported(framing, cell, seen=seen, network=network, output_shape=tried(seen))

    return network_presets(make, Sight(side, _USUAL_STRIDE, cells=4, only=network.size))


def _loaded(path: Path) -> onnx.ModelProto:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise ValueError(f"it is over {_MOST_BYTES >> 20} MiB")
        model = onnx.load(path, format="protobuf")
        if model.ByteSize() > _MOST_BYTES:
            raise ValueError(f"its weights are over {_MOST_BYTES >> 20} MiB")
    except OSError as error:
        raise ContractError(path, f"it cannot be read: {error.strerror}") from None
    except Exception as error:  # protobuf's and onnx's share no base
        raise ContractError(path, f"it does not load as ONNX: {_brief(error)}") from None
    if any(entry.key == CARD_KEY for entry in model.metadata_props):
        raise ContractError(path, "it is a limner model; name the network that it was built on")
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in weights]
    if len(inputs) != 1 or len(model.graph.output) != 1:
        counts = f"{len(inputs)} inputs and {len(model.graph.output)} outputs"
        raise ContractError(path, f"it has {counts}, and must have one of each")
    del model.graph.input[:]  # old exporters list the weights here too
    model.graph.input.extend(inputs)
    model.ir_version = max(model.ir_version, 4)
    return model


def _standard(path: Path, model: onnx.ModelProto) -> onnx.ModelProto:
    """In the standard operators of the model file's opset."""
    try:
        model = onnx.inliner.inline_local_functions(model) if model.functions else model
        for node in model.graph.node:
            if node.domain not in ("", "ai.onnx"):
                raise ValueError(f"{node.domain}.{node.op_type} is not standard")
            if any(attribute.HasField("g") for attribute in node.attribute):
                raise ValueError(f"{node.op_type} holds a graph; export it with a fixed image size")
        (opset,) = {
            entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")
        }
        del model.opset_import[:]
        model.opset_import.add(domain="", version=opset)
        if opset != OPSET:
            model = onnx.version_converter.convert_version(_spelt_out(model), OPSET)
    except Exception as error:
        problem = f"it must use only the standard operators of opset {OPSET}, and no branches"
        raise ContractError(path, f"{problem}: {_brief(error)}") from None
    for node in model.graph.node:  # they can name the maker's files
        node.ClearField("doc_string")
        node.ClearField("metadata_props")
    return model


def _spelt_out(model: onnx.ModelProto) -> onnx.ModelProto:
    """With each operator that the opset lacks, such as Gelu, replaced by its definition."""
    kinds = {node.op_type for node in model.graph.node}
    newer = [("", kind) for kind in kinds if not onnx.defs.has(kind, OPSET)]
    return onnx.inliner.inline_selected_functions(model, newer, inline_schema_functions=True)


def _output_problem(together: np.ndarray, alone: np.ndarray) -> str:
    if not 2 <= together.ndim <= 4 or (len(together), len(alone)) != (3, 1):
        wanted = "[N, D], [N, tokens, D] or [N, D, H, W]"
        return f"3 images give an output of {list(together.shape)}, which must be {wanted}"
    if not 2 <= (count := together.shape[-1 if together.ndim == 3 else 1]) <= _MOST_FEATURES:
        return f"it gives {count} features, and must give from 2 to {_MOST_FEATURES}"
    if not np.isfinite(together).all():
        return "it gives NaN or infinite features"
    noise = _TOLERANCE * np.abs(together).max()
    if alone.shape[1:] != together.shape[1:] or np.abs(together[1] - alone[0]).max() > noise:
        return (
            "an image's features depend on its batch, or on chance; export it in evaluation mode, "
            "and without dynamic quantisation"
        )
    if not np.ptp(together, axis=0).any():
        return "it gives every image the same features"
    return ""


def _brief(error: object) -> str:
    return " ".join(str(error).split())[:240]
