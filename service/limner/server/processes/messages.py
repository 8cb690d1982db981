"""What a supervisor and its child say to each other, over the child's stdin and stdout.

A command is a line of JSON, and then any bytes that it announces. A report is a line of JSON after
a mark, which tells it from whatever else the child prints.
"""

from typing import Any

import msgspec

REPORT_MARK = b"\x1e"
HEARTBEAT_SECONDS = 0.25


class Command(msgspec.Struct):
    number: int
    name: str
    arguments: tuple[Any, ...]
    data_bytes: int


class Report(msgspec.Struct):
    """How the command of that number went. With no number, a heartbeat."""

    number: int | None = None
    result: Any = None
    error: str = ""


def line(message: Command | Report) -> bytes:
    return REPORT_MARK * isinstance(message, Report) + msgspec.json.encode(message) + b"\n"
