"""Finds, reads and checks model files, with neither onnx nor onnxruntime."""

import base64
import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from limner.errors import ModelFileError
from limner.model.card import ModelCard

BUNDLED_FOLDER = Path(__file__).parents[1] / "models"
BUNDLED = ("fashion", "fashion-classic")  # the default comes first

CARD_KEY = "limner"
EXPLAINER_KEY = "limner.explainer"
PICTURES_KEY = "limner.pictures"

_GRAPH_FIELD, _METADATA_FIELD = 7, 14  # of ONNX's ModelProto

ModelSource = str | os.PathLike[str]


def model_path(source: ModelSource) -> Path:
    """The file that a path or a bundled name stands for."""
    return BUNDLED_FOLDER / f"{source}.onnx" if source in BUNDLED else Path(source)


@dataclass(frozen=True)
class ModelFile:
    name: str
    version: str
    card: ModelCard
    data: bytes = field(repr=False)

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
            (graph,) = _fields(data, _GRAPH_FIELD)
            metadata = _metadata(data)
        except (DecodeError, ValueError):
            raise ModelFileError(
                "it is damaged, cut short or not ONNX; copy or export it again"
            ) from None
        if CARD_KEY not in metadata:
            raise ModelFileError("it has no limner model card; make one with `limner export`")
        card = ModelCard.from_json(metadata[CARD_KEY])
        if hashlib.sha256(graph).hexdigest() != card.graph_sha256:
            raise ModelFileError(
                "it is damaged (its graph fails the checksum); copy or export it again"
            )
        return cls(name, hashlib.sha256(data).hexdigest()[:12], card, data)

    def attachment(self, key: str) -> bytes:
        """Binary data stored in the metadata; empty if there is none."""
        return base64.b64decode(_metadata(self.data).get(key, ""))


def _metadata(model: bytes) -> dict[str, str]:
    return {
        b"".join(_fields(entry, 1)).decode(): b"".join(_fields(entry, 2)).decode()
        for entry in _fields(model, _METADATA_FIELD)
    }


def _fields(message: bytes, number: int) -> list[bytes]:
    """The values of one field of a protobuf message, read without its schema."""
    fields: Any = UnknownFieldSet(Empty.FromString(message))
    return [f.data for f in fields if f.field_number == number and isinstance(f.data, bytes)]
