"""A worker process. It serves gRPC, and does as its supervisor says over a private socket."""

import json
import signal
import sys
from multiprocessing.connection import Connection
from typing import Any

from limner.errors import LimnerError
from limner.model.file import ModelFile
from limner.model.running import Model
from limner.server.core.admission import Admission
from limner.server.core.served import Served
from limner.server.core.service import Service
from limner.server.core.tracing import configured_tracer
from limner.server.grpc.listener import GrpcListener
from limner.server.logs import configure_logging, log
from limner.server.settings import Settings


class Worker:
    """Each public method is a command. A command is JSON; only `load` is followed by bytes."""

    def __init__(self, supervisor: Connection, settings: Settings) -> None:
        self._supervisor, self._settings = supervisor, settings
        admission = Admission(settings.max_queued_images, settings.max_queued_mib * 2**20)
        self._service = Service(admission, settings.default_model or "", configured_tracer())
        self._listeners: list[GrpcListener] = []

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
        self._service.add(Served(model, self._service.meter))

    def drop(self, name: str) -> None:
        self._service.remove(name)

    def listen(self) -> None:
        self._listeners.append(GrpcListener(self._service, self._settings))

    def series(self) -> list[Any]:
        return list(self._service.series().items())

    def drain(self) -> None:
        self._service.drain()

    def stop(self, grace_period: float) -> None:
        self._service.close()
        listeners, self._listeners = self._listeners, []
        for has_finished in [listener.stop(grace_period) for listener in listeners]:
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
