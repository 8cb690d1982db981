"""The few fields of ONNX's messages that serving reads, so that it need not import onnx.

Protobuf carries the other fields along unchanged. A model's graph stays bytes until it is needed.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {"bytes": _Field.TYPE_BYTES, "int": _Field.TYPE_INT64}
_MESSAGES = {  # each field's number and kind; [] marks a repeated one
    "Entry": {"key": (1, "bytes"), "value": (2, "bytes")},
    "Model": {"graph": (7, "bytes"), "metadata_props": (14, "Entry[]")},
    "Attribute": {"name": (1, "bytes"), "i": (3, "int"), "ints": (8, "int[]"), "type": (20, "int")},
    "Node": {
        "input": (1, "bytes[]"),
        "output": (2, "bytes[]"),
        "op_type": (4, "bytes"),
        "attribute": (5, "Attribute[]"),
    },
    "Value": {"name": (1, "bytes"), "type": (2, "bytes")},
    "Graph": {"node": (1, "Node[]"), "output": (12, "Value[]")},
}
INT, INTS = 2, 7  # an attribute's `type`


def _classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="onnx")
    for message, fields in _MESSAGES.items():
        described = file.message_type.add(name=message)
        for name, (number, kind) in fields.items():
            field = described.field.add(name=name, number=number)
            field.label = _Field.LABEL_REPEATED if kind.endswith("[]") else _Field.LABEL_OPTIONAL
            if (kind := kind.removesuffix("[]")) in _SCALARS:
                field.type = _SCALARS[kind]
            else:
                field.type, field.type_name = _Field.TYPE_MESSAGE, kind
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


_CLASSES = _classes()
Model, Graph = _CLASSES["Model"], _CLASSES["Graph"]
