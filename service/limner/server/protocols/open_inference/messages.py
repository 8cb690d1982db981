"""The protocol's messages, in a pool of their own.

tritonclient and kserve put the same names in protobuf's default pool, which takes each only once.
"""

from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

NAME = "inference.GRPCInferenceService"
POOL = descriptor_pool.DescriptorPool()

_descriptors = Path(__file__).with_name("inference.binpb").read_bytes()
POOL.Add(descriptor_pb2.FileDescriptorSet.FromString(_descriptors).file[0])


def message_class(name: str) -> Any:
    return message_factory.GetMessageClass(POOL.FindMessageTypeByName(f"inference.{name}"))
