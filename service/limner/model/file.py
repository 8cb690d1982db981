"""Finds, reads and checks model files, with neither onnx nor onnxruntime."""

import base64
import hashlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from limner.errors import ModelFileError
from limner.model import format_1, onnx_schema
from limner.model.card import FORMAT_VERSION, ModelCard

BUNDLED_FOLDER = Path(__file__).parents[1] / "models"
BUNDLED = ("fashion", "fashion-classic")  # the default comes first

CARD_KEY = "limner"
EXPLAINER_KEY = "limner.explainer"
PICTURES_KEY = "limner.pictures"
TRAINING_KEY = "limner.training"
EXEMPLARS_KEY = "limner.exemplars"
DIGEST_KEY = "limner.sha256"  # the last entry, so that its value ends the file

_DIGEST_LENGTH = 64
_CURE = "copy or export it again"

ModelSource = str | os.PathLike[str]


def model_path(source: ModelSource) -> Path:
    """The file that a path or a bundled name stands for."""
    return BUNDLED_FOLDER / f"{source}.onnx" if source in BUNDLED else Path(source)


def sealed(model: bytes) -> bytes:
    """A serialised model, ending in the digest of all that comes before."""
    entry = onnx_schema.Model()
    entry.metadata_props.add(key=DIGEST_KEY.encode(), value=bytes(_DIGEST_LENGTH))
    body = model + entry.SerializeToString()[:-_DIGEST_LENGTH]
    return bytes(body + hashlib.sha256(body).hexdigest().encode())


@dataclass(frozen=True)
class ModelFile:
    name: str
    version: str
    card: ModelCard
    data: bytes = field(repr=False)  # as on disk

    @classmethod
    def read(cls, source: ModelSource) -> "ModelFile":
        path = model_path(source)
        try:
            return cls.parse(path.stem, path.read_bytes())
        except OSError as error:
            raise ModelFileError(
                f"cannot read the model file {path}: {error.strerror}; "
                f"give an .onnx file or a bundled name ({', '.join(BUNDLED)})"
            ) from None
        except ModelFileError as error:
            raise ModelFileError(f"cannot use the model file {path}: {error}") from None

    @classmethod
    def parse(cls, name: str, data: bytes) -> "ModelFile":
        try:
            return cls(name, hashlib.sha256(data).hexdigest()[:12], _checked_card(data), data)
        except (DecodeError, ValueError):
            raise ModelFileError(f"it is damaged, cut short or not ONNX; {_CURE}") from None

    def graph(self) -> bytes:
        """The model to run. Concatenating protobuf messages merges them."""
        if self.card.format_version == 1:
            return self.data + format_1.sign_output(self.data)
        return self.data

    def explaining_graph(self) -> bytes:
        """The model with the further nodes and outputs that Explain needs."""
        fragment = self.attachment(EXPLAINER_KEY)
        is_old = self.card.format_version == 1
        return self.data + (format_1.explainer(fragment) if is_old else fragment)

    def attachment(self, key: str) -> bytes:
        """Binary data stored in the metadata; empty if there is none."""
        return _attachment(_metadata(onnx_schema.Model.FromString(self.data)), key)


def _checked_card(data: bytes) -> ModelCard:
    model = onnx_schema.Model.FromString(data)
    metadata = _metadata(model)
    if not model.graph:
        raise ValueError("no graph")
    if CARD_KEY not in metadata:
        raise ModelFileError("it has no limner model card; make one with `limner export`")
    fields = json.loads(metadata[CARD_KEY])
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ModelFileError(
            f"its format version is {version}, and this limner reads up to {FORMAT_VERSION}; "
            "upgrade limner"
        )
    if version == 1 and DIGEST_KEY not in metadata:
        _check_digest(model.graph, str(fields.get("graph_sha256")).encode())
        # Nothing else has a digest in format 1, so this is all that can be checked.
        format_1.explainer(_attachment(metadata, EXPLAINER_KEY))
        return ModelCard.from_fields(format_1.card_fields(fields))
    _check_digest(memoryview(data)[:-_DIGEST_LENGTH], data[-_DIGEST_LENGTH:])
    return ModelCard.from_fields(fields)


def _check_digest(content: bytes | memoryview, digest: bytes) -> None:
    if hashlib.sha256(content).hexdigest().encode() != digest:
        raise ModelFileError(f"it was damaged or edited, and fails its checksum; {_CURE}")


def _metadata(model: Any) -> dict[str, bytes]:
    return {entry.key.decode(): entry.value for entry in model.metadata_props}


def _attachment(metadata: dict[str, bytes], key: str) -> bytes:
    return base64.b64decode(metadata.get(key, b""), validate=True)
