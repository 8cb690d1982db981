"""The OpenAPI description of /v1. Its schemas come from the .proto, so they cannot fall behind."""

import importlib.metadata
from functools import cache
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor

from limner.v1 import classifier_pb2 as pb

Schema = dict[str, Any]

_SCALARS: dict[int, Schema] = {
    FieldDescriptor.TYPE_STRING: {"type": "string"},
    FieldDescriptor.TYPE_BYTES: {"type": "string", "format": "byte"},
    FieldDescriptor.TYPE_BOOL: {"type": "boolean"},
    FieldDescriptor.TYPE_INT32: {"type": "integer", "format": "int32"},
    FieldDescriptor.TYPE_FLOAT: {"type": "number", "format": "float"},
}
_FILE = {"type": "string", "format": "binary"}
_FAILURES = {
    "400": "The request is malformed.",
    "404": "There is no such model.",
    "408": "The body came too slowly.",
    "413": "The body is too large.",
    "429": "The server is full. Retry after the seconds in Retry-After.",
    "503": "The server is shutting down.",
}
_FAILURE = {
    "type": "object",
    "properties": {
        "error": {"type": "string", "description": "The cause."},
        "code": {"type": "string", "description": "The status that gRPC would give."},
    },
    "required": ["error", "code"],
}


@cache
def options(request: Descriptor) -> dict[str, FieldDescriptor]:
    """The fields that may also be given in the query, or as parts of a form."""
    return {f.name: f for f in request.fields if f.type not in (f.TYPE_MESSAGE, f.TYPE_BYTES)}


def describe() -> Schema:
    files = {"files": {"type": "array", "items": _FILE}}
    classify = _operation("classify", "Gives one prediction for each image.", pb.ClassifyResponse)
    explain = _operation("explain", "Gives one image's prediction, and why.", pb.ExplainResponse)
    models = _operation("listModels", "Describes the models being served.", pb.ListModelsResponse)
    messages = pb.DESCRIPTOR.message_types_by_name.values()
    enums = {
        enum.name: {"type": "string", "enum": list(enum.values_by_name)}
        for enum in pb.DESCRIPTOR.enum_types_by_name.values()
    }
    schemas = {message.name: _message(message) for message in messages if message.fields}
    return {
        "openapi": "3.1.0",
        "info": {"title": "limner", "version": importlib.metadata.version("limner")},
        "paths": {
            "/v1/classify": {"post": classify | _request(pb.ClassifyRequest, files)},
            "/v1/explain": {"post": explain | _request(pb.ExplainRequest, {"file": _FILE})},
            "/v1/models": {"get": models},
        },
        "components": {"schemas": schemas | enums | {"Failure": _FAILURE}},
    }


def _operation(name: str, summary: str, reply: Any) -> Schema:
    def response(description: str, schema: str) -> Schema:
        return {"description": description, "content": _content(_reference(schema))}

    failures = {status: response(text, "Failure") for status, text in _FAILURES.items()}
    responses = {"200": response("The reply.", reply.DESCRIPTOR.name)} | failures
    return {"operationId": name, "summary": summary, "responses": responses}


def _request(message: Any, parts: Schema) -> Schema:
    form = {"type": "object", "properties": parts, "required": list(parts)}
    content = (
        _content(_reference(message.DESCRIPTOR.name))
        | _content(_FILE, "application/octet-stream")
        | _content(form, "multipart/form-data")
    )
    parameters = [
        {"name": field.name, "in": "query", "schema": _field(field)}
        for field in options(message.DESCRIPTOR).values()
    ]
    return {"parameters": parameters, "requestBody": {"required": True, "content": content}}


def _message(message: Descriptor) -> Schema:
    """A reply has every field. A request may leave out any, and `Pixels` its channels."""
    properties = {field.name: _field(field) for field in message.fields}
    required = [name for name in properties if (message.name, name) != ("Pixels", "channels")]
    schema = {"type": "object", "properties": properties}
    return schema if message.name.endswith("Request") else schema | {"required": required}


def _field(field: FieldDescriptor) -> Schema:
    named = field.message_type or field.enum_type
    schema = _reference(named.name) if named else _SCALARS[field.type]
    if field.is_repeated:
        return {"type": "array", "items": schema}
    if field.message_type and field.message_type.name != "Prediction":  # which is always set
        return {"anyOf": [schema, {"type": "null"}]}
    return schema


def _reference(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _content(schema: Schema, kind: str = "application/json") -> Schema:
    return {kind: {"schema": schema}}
