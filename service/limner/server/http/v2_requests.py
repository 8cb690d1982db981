"""Reads an inference request: JSON, and then the input's bytes if it is a binary tensor.

Whatever may be long is left unparsed at first, so that no body becomes millions of objects.
"""

import codecs
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from msgspec import Raw, Struct

from limner.arrays import Pixels
from limner.errors import InvalidInputError
from limner.limits import MAX_IMAGES
from limner.server.core.served import Images
from limner.server.http.exchange import Request
from limner.server.protocols.open_inference.inputs import checked_images, split_raw
from limner.server.protocols.open_inference.outputs import OUTPUT_TYPES

JSON_LENGTH = "Inference-Header-Content-Length"

_MAX_LIST_BYTES = 2**14  # of a shape, or of the list of outputs
_TEXT_A_STEP = 2**18


class _Parameters(Struct, frozen=True):
    binary_data_size: int | None = None
    binary_data: bool | None = None
    binary_data_output: bool = False
    classification: int | None = None


class _Input(Struct):
    name: str
    datatype: str
    shape: Raw
    data: Raw = Raw()
    parameters: _Parameters | None = None


class _Output(Struct):
    name: str
    parameters: _Parameters | None = None


class _Head(Struct):
    inputs: tuple[_Input]
    outputs: Raw = Raw(b"null")
    id: str | None = None
    parameters: _Parameters | None = None


_NO_PARAMETERS = _Parameters()
_decode_head = msgspec.json.Decoder(_Head).decode
_decode_shape = msgspec.json.Decoder(list[int]).decode
_decode_outputs = msgspec.json.Decoder(list[_Output] | None).decode
_decode_files = msgspec.json.Decoder(list[bytes]).decode
_decode_samples = msgspec.json.Decoder(list[Annotated[int, msgspec.Meta(ge=0, le=255)]]).decode


class Inference(NamedTuple):
    images: Images
    outputs: list[tuple[str, int | None]]  # each one's name, and its `classification` if any
    is_binary: list[bool]  # for each of those
    id: dict[str, str]  # to be echoed


def read_inference(request: Request) -> Inference:
    body = memoryview(request.take_body().removeprefix(codecs.BOM_UTF8))
    try:
        length = int(request.headers.get(JSON_LENGTH, len(body)))
        head = _decode_head(body[:length])
        (tensor,) = head.inputs
        if max(len(tensor.shape), len(head.outputs)) > _MAX_LIST_BYTES:
            raise ValueError("its shape, or its list of outputs, is far too long")
        shape, outputs = _decode_shape(tensor.shape), _decode_outputs(head.outputs)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise InvalidInputError(
            f"the body is not an inference request with one input, named images: {error}; "
            f"with binary data, {JSON_LENGTH} is the length of the JSON"
        ) from None
    elements = _elements(tensor, body[length:])
    images = checked_images(tensor.name, tensor.datatype, shape, elements)
    usual = (head.parameters or _NO_PARAMETERS).binary_data_output
    asked = [
        (o.name, o.parameters or _NO_PARAMETERS) for o in outputs or map(_Output, OUTPUT_TYPES)
    ]
    return Inference(
        images,
        [(name, own.classification) for name, own in asked],
        [usual if own.binary_data is None else own.binary_data for _, own in asked],
        {} if head.id is None else {"id": head.id},
    )


def _elements(tensor: _Input, tail: memoryview) -> Images:
    size = (tensor.parameters or _NO_PARAMETERS).binary_data_size
    if (size or 0) != len(tail) or (size is None) != bool(len(tensor.data)):
        raise InvalidInputError(
            f"images needs either data, or a binary_data_size of the {len(tail)} bytes "
            "that follow the JSON"
        )
    if size is not None:
        return split_raw(tensor.datatype, tail)
    text = bytes(tensor.data).translate(None, b"[]")  # it may be nested, or flat
    try:
        if tensor.datatype == "BYTES" and text.count(b",") < MAX_IMAGES:
            return _decode_files(b"[%b]" % text)
        return _samples(text) if tensor.datatype == "UINT8" else []
    except msgspec.DecodeError as error:
        raise InvalidInputError(
            f"images has bad data: {str(error).partition(' - at')[0]}; "
            "UINT8 takes whole numbers from 0 to 255, and BYTES takes files in base64"
        ) from None


def _samples(text: bytes) -> Pixels:
    samples, start = bytearray(), 0
    while start < len(text):
        stop = text.find(b",", start + _TEXT_A_STEP) % (len(text) + 1)
        samples += bytes(_decode_samples(b"[%b]" % text[start:stop]))
        start = stop + 1
    return np.frombuffer(samples, np.uint8)
