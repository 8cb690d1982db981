"""A worker process. It serves gRPC, and does as its supervisor says over a private socket."""

import json
import signal
import sys
from multiprocessing.connection import Connection
from typing import Any

import grpc

from limner.errors import LimnerError
from limner.model.file import ModelFile
from limner.model.running import Model
from limner.server.admission import Admission
from limner.server.calls import Calls
from limner.server.listener import listen
from limner.server.logs import configure_logging, log
from limner.server.service import Service
from limner.server.settings import Settings


class Worker:
    """Each public method is a command. A command is JSON; only `load` is followed by bytes."""

    def __init__(self, supervisor: Connection, settings: Settings) -> None:
        self._supervisor, self._settings = supervisor, settings
        admission = Admission(settings.max_queued_images, settings.max_queued_mib * 2**20)
        self._service = Service(admission, settings.default_model or "")
        self._calls = Calls(self._service.meter)
        self._server: grpc.Server | None = None

    def obey(self) -> None:
        """Until the socket closes, as it does however the supervisor ends."""
        try:
            while True:
                command, *arguments = json.loads(self._supervisor.recv_bytes())
                reply: dict[str, Any]
                try:
                    reply = {"result": getattr(self, command)(*arguments)}
                except LimnerError as error:
                    reply = {"error": str(error)}
                except Exception as error:  # the models that it has go on serving
                    log.exception("A command failed", extra={"command": command})
                    reply = {"error": f"a worker failed to {command}: {error!r}"}
                self._supervisor.send_bytes(json.dumps(reply).encode())
        except (EOFError, ConnectionError):
            self.stop(grace_period=1)

    def load(self, name: str) -> None:
        settings = self._settings
        model = Model(
            ModelFile.parse(name, self._supervisor.recv_bytes()),
            provider=settings.provider,
            threads=1,
            min_confidence=settings.min_confidence,
            max_strangeness=settings.max_strangeness,
        )
        self._service.add(model)

    def drop(self, name: str) -> None:
        self._service.remove(name)

    def listen(self) -> None:
        self._server = listen(self._service, self._calls, self._settings)

    def series(self) -> list[Any]:
        return list(self._service.series().items())

    def drain(self) -> None:
        self._calls.drain()

    def stop(self, grace_period: float) -> None:
        self._calls.drain()
        server, self._server = self._server, None
        if server:
            with self._calls.closing():
                has_finished = server.stop(grace_period)
            has_finished.wait()


def main() -> None:
    # A signal to the whole process group must not cut the supervisor's drain short.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    settings = Settings(**json.loads(sys.argv[2]))
    configure_logging(settings.log_format)
    Worker(Connection(int(sys.argv[1])), settings).obey()


if __name__ == "__main__":
    main()
