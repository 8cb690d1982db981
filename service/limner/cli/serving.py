"""`limner serve` and `limner health`."""

import os
from collections.abc import Callable
from typing import Any

import click

from limner.cli.options import EXISTING_FILE, Command, connect, server_options, threshold_options
from limner.errors import LimnerError
from limner.server.settings import Settings

_PORT = click.IntRange(0, 65535)
_COUNT = click.IntRange(1)
_SECONDS = click.FloatRange(0, 86_400)


def _setting(flag: str, kind: Any, text: str) -> Callable[[Command], Command]:
    default = getattr(Settings, flag.partition("/")[0].removeprefix("--").replace("-", "_"))
    return click.option(flag, type=kind, default=default, help=text)


@click.command(context_settings={"auto_envvar_prefix": "LIMNER"})
@click.argument(
    "models", nargs=-1, type=click.Path(), envvar="LIMNER_MODELS", metavar="[MODEL_OR_FOLDER]..."
)
@_setting("--default-model", str, "For requests that name none. By default, the first.")
@_setting("--host", str, "The address of every port; 0.0.0.0 for all.")
@_setting("--port", _PORT, "For gRPC.")
@_setting("--http-port", _PORT, "For HTTP: /v1, /v2 and /openapi.json. Off unless given.")
@_setting("--metrics-port", _PORT, "For /metrics, /livez and /readyz.")
@_setting("--workers", click.IntRange(1, 512), "Processes. By default, one for each CPU.")
@_setting("--pin-cpus/--no-pin-cpus", bool, "Keep each worker on a CPU of its own.")
@_setting("--provider", str, "cpu, cuda, webgpu, or any other that is installed.")
@_setting("--devices", click.IntRange(1, 64), "How many of the provider's GPUs to use.")
@threshold_options
@_setting(
    "--prototype-pictures/--no-prototype-pictures",
    bool,
    "Let Explain hand out prototypes' pictures, which are training images.",
)
@_setting(
    "--keep-declined",
    click.Path(file_okay=False),
    "Save each unsure or unfamiliar image in this folder.",
)
@_setting("--keep-mib", _COUNT, "The most that the folder may hold.")
@_setting("--max-queued-images", _COUNT, "For each worker; more are refused.")
@_setting("--max-queued-mib", _COUNT, "Likewise, in MiB of requests and their replies.")
@_setting("--reload-interval", _SECONDS, "Seconds between looks at the model files; 0 for never.")
@_setting("--drain-delay", _SECONDS, "Seconds to go on serving after SIGTERM, while not ready.")
@_setting("--grace-period", _SECONDS, "Seconds after that for accepted calls to finish.")
@_setting("--max-connection-age", _SECONDS, "Seconds until a client must reconnect; 0 for never.")
@_setting("--tls-cert", EXISTING_FILE, "Serve TLS with this PEM certificate chain.")
@_setting("--tls-key", EXISTING_FILE, "Its key.")
@_setting("--tls-client-ca", EXISTING_FILE, "Require client certificates from this authority.")
@_setting(
    "--log-format", click.Choice(["json", "text"]), "By default, text on a terminal, else JSON."
)
def serve(**settings: Any) -> None:
    """Serve models over gRPC; with no arguments, the bundled ones.

    Each flag is also an environment variable: LIMNER_PORT, LIMNER_METRICS_PORT and so on. The
    models are LIMNER_MODELS, joined with colons.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # before NumPy starts a thread a CPU
    from limner.server.processes import supervisor

    supervisor.serve(Settings(**settings))


@click.command()
@server_options
@click.option("--timeout", type=_SECONDS, default=5.0, help="In seconds.")
def health(**options: Any) -> None:
    """Ask a server whether it is serving; exit with status 0 if so."""
    with connect(**options) as client:
        if not client.is_serving():
            raise LimnerError("the server is NOT_SERVING: it is shutting down, or has no model")
    click.echo("SERVING")
