"""Makes a request of `limner.v1` from any of its three forms: a file, multipart, or JSON."""

import codecs
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
import multipart  # type: ignore[import-untyped]
from google.protobuf import json_format

from limner.errors import InvalidInputError
from limner.limits import MAX_IMAGES
from limner.server.http.exchange import JSON, Request
from limner.server.http.openapi import options
from limner.v1 import classifier_pb2 as pb

_MAX_VALUES = MAX_IMAGES + 32  # parsing makes an object of each, so they are counted first
_AN_OBJECT = re.compile(rb"(?:\xef\xbb\xbf)?\s{0,64}\{")  # no image format starts so

Message = TypeVar("Message", pb.ClassifyRequest, pb.ExplainRequest)


class _Pixels(msgspec.Struct, forbid_unknown_fields=True):
    data: bytes
    height: int
    width: int
    channels: int = 0


class _UsualRequest(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A ClassifyRequest as most callers write it, which is read several times as fast."""

    model: str = ""
    files: list[bytes] = []
    pixels: _Pixels | None = None
    top_k: int = 0


_decode_usual = msgspec.json.Decoder(_UsualRequest).decode


def read_message(kind: type[Message], request: Request) -> Message:
    body, content_type = request.take_body(), request.headers.get("Content-Type", "")
    if not body:
        raise InvalidInputError("the body is empty; send a picture's bytes, multipart, or JSON")
    given = request.query
    if content_type[:10].lower() == "multipart/":
        parts = list(_parts(body, content_type))
        message = _with_files(kind, [data for name, data in parts if name in ("files", "file")])
        texts = (part for part in parts if part[0] not in ("files", "file") and part[1])
        given += tuple((name, data[:1000].decode(errors="replace")) for name, data in texts)
    elif content_type.lower().startswith(JSON) or _AN_OBJECT.match(body):
        message = _from_json(kind, body.removeprefix(codecs.BOM_UTF8))
    else:
        message = _with_files(kind, [body])
    if given:
        _set_options(message, given)
    return message


def _with_files(kind: type[Message], files: list[bytes]) -> Message:
    if issubclass(kind, pb.ClassifyRequest):
        return kind(files=files)
    if len(files) > 1:
        raise InvalidInputError(f"the form has {len(files)} files; Explain takes one")
    return kind(file=b"".join(files))


def _parts(body: bytes, content_type: str) -> Iterator[tuple[str, bytes]]:
    name, pieces = "", list[bytes]()
    try:
        boundary = multipart.parse_options_header(content_type)[1].get("boundary", "")
        with multipart.PushMultipartParser(boundary, max_segment_count=_MAX_VALUES) as parser:
            for event in parser.parse(body):
                if isinstance(event, multipart.MultipartSegment):
                    name, pieces = event.name or "", []
                elif event is None:
                    yield name, b"".join(pieces)
                else:
                    pieces.append(event)
    except multipart.MultipartError as error:
        raise InvalidInputError(
            f"the body is not a multipart form of up to {MAX_IMAGES} files: {str(error)[:200]}"
        ) from None


def _from_json(kind: type[Message], body: bytes) -> Message:
    if len(body) > _MAX_VALUES and body.count(b",") > _MAX_VALUES:
        raise InvalidInputError(
            f"the JSON has too many values; send up to {MAX_IMAGES} images, with bytes as base64"
        )
    with suppress(ValueError, msgspec.DecodeError):
        return kind(**msgspec.to_builtins(_decode_usual(body), builtin_types=(bytes,)))
    try:
        return json_format.ParseDict(msgspec.json.decode(body, type=dict[str, Any]), kind())
    except (ValueError, RecursionError, msgspec.DecodeError, json_format.ParseError) as error:
        cause = " ".join(str(error)[:300].split())
        raise InvalidInputError(f"the body is not a {kind.__name__} as JSON: {cause}") from None


def _set_options(message: Message, given: Iterable[tuple[str, str]]) -> None:
    fields = options(message.DESCRIPTOR)
    for name, text in given:
        if not (field := fields.get(name)):
            raise InvalidInputError(
                f"cannot use {name[:100]!r}; a form's images are named files, "
                f"and the options are: {', '.join(fields)}"
            )
        before = getattr(message, name)
        try:
            is_text = field.type == field.TYPE_STRING
            value = text if is_text else (float if field.type == field.TYPE_FLOAT else int)(text)
            setattr(message, name, value)
        except ValueError:
            raise InvalidInputError(
                f"{name} is {text[:100]!r}; give it a number in range"
            ) from None
        if before and before != getattr(message, name):
            raise InvalidInputError(f"{name} is given twice, with two values")
