"""A private `limner serve`, for a playground that was given no target."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from limner.errors import LimnerError
from limner.model.file import BUNDLED

_FLAGS = ["--host=127.0.0.1", "--port=0", "--metrics-port=0", "--workers=1", "--drain-delay=0"]


@contextmanager
def own_server(model: str | None) -> Iterator[str]:
    """Gives its target. It serves `model`, or else the bundled ones."""
    models = (
        dict.fromkeys([model or BUNDLED[0], *BUNDLED]) if model in (None, *BUNDLED) else [model]
    )
    command = [sys.executable, "-P", "-m", "limner", "serve", *_FLAGS, "--prototype-pictures"]
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("LIMNER_")
    }
    with subprocess.Popen(
        [*command, "--", *models], stderr=subprocess.PIPE, text=True, env=environment
    ) as server:
        assert server.stderr
        try:
            for line in server.stderr:
                if line.startswith("limner: "):
                    raise LimnerError(line.removeprefix("limner: ").strip())
                if line.startswith("{") and (target := json.loads(line).get("grpc")):
                    break
            else:
                raise LimnerError("the playground's server did not start; try `limner serve`")
            threading.Thread(
                target=sys.stderr.writelines, args=[server.stderr], daemon=True
            ).start()
            yield target
        finally:
            server.terminate()
            server.wait()
