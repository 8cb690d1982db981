"""Structured logs on stderr. Pass fields as `extra`; never an image, nor a caller's text."""

import json
import logging
import sys
from datetime import UTC, datetime

log = logging.getLogger("limner.server")

_STANDARD = {*vars(logging.makeLogRecord({})), "message"}


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        head = {"time": time, "level": record.levelname.lower(), "message": record.getMessage()}
        fields = {name: value for name, value in vars(record).items() if name not in _STANDARD}
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        if self._as_json:
            return json.dumps({**head, "pid": record.process, **fields}, default=str)
        pairs = (f"{name}={json.dumps(value, default=str)}" for name, value in fields.items())
        return " ".join([*head.values(), *pairs])


def configure_logging(log_format: str | None) -> None:
    """With no format given: text on a terminal, JSON lines anywhere else."""
    handler = logging.StreamHandler()
    handler.setFormatter(
        _Formatter(log_format == "json" if log_format else not sys.stderr.isatty())
    )
    logging.basicConfig(handlers=[handler], force=True)
    log.setLevel(logging.INFO)
