"""Options that several commands share, and the classifier that they stand for."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from limner.client import Client
    from limner.model.running import Model

Command = TypeVar("Command", bound=Callable[..., Any])
Decorator = Callable[[Command], Command]

EXISTING_FILE = click.Path(exists=True, dir_okay=False)


def _together(*options: Decorator[Command]) -> Decorator[Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def server_options(command: Command) -> Command:
    """Pass what they give to `connect`."""
    return _together(
        click.option("--target", metavar="HOST:PORT", help="A server, or several with commas."),
        click.option("--tls", is_flag=True, help="Use TLS, trusting the system's roots."),
        click.option("--tls-ca", type=EXISTING_FILE, help="Use TLS, trusting this authority."),
        click.option("--tls-cert", type=EXISTING_FILE, help="A certificate for mutual TLS."),
        click.option("--tls-key", type=EXISTING_FILE, help="Its key."),
        click.option("--tls-server-name", help="The name on the server's certificate."),
    )(command)


def classifier_options(command: Command) -> Command:
    """Pass what they give to `open_classifier`."""
    model = click.option("--model", help="A file or a bundled name; with --target, a served name.")
    return model(server_options(command))


def threshold_options(command: Command) -> Command:
    return _together(
        click.option(
            "--min-confidence",
            type=click.FloatRange(0, 1),
            help="Below it, UNSURE. By default, the model card's.",
        ),
        click.option(
            "--max-strangeness",
            type=click.FloatRange(0),
            help="Above it, UNFAMILIAR. By default, the model card's.",
        ),
    )(command)


def data_options(command: Command) -> Command:
    """They settle a table that has two readings. Pass what they give to `read_dataset`."""
    return _together(
        click.option(
            "--label-column", metavar="TITLE", help="A table's labels, by title or by number."
        ),
        click.option(
            "--image-folder",
            type=click.Path(exists=True, file_okay=False),
            help="Where a table's pictures are, if not beside it.",
        ),
    )(command)


def feature_options(command: Command) -> Command:
    return _together(
        click.option(
            "--features",
            default="detectors",
            metavar="detectors|mobilenet|dinov2|FILE.onnx",
            help="The named detectors; or, for photographs, a frozen network.",
        ),
        click.option("--provider", default="cpu", help="Where they are computed: cpu, cuda..."),
    )(command)


def connect(
    target: str | None,
    tls: bool,
    tls_ca: str | None,
    tls_cert: str | None,
    tls_key: str | None,
    tls_server_name: str | None,
    **client_options: Any,
) -> "Client":
    from limner.client import Client, Tls
    from limner.client.connection import DEFAULT_TARGET

    details = tls_ca, tls_cert, tls_key, tls_server_name
    return Client(
        target or DEFAULT_TARGET,
        tls=Tls(*details) if tls or any(details) else None,
        **client_options,
    )


def open_classifier(
    model: str | None,
    min_confidence: float | None = None,
    max_strangeness: float | None = None,
    **server: Any,
) -> "Client | Model":
    limits: dict[str, Any] = {"min_confidence": min_confidence, "max_strangeness": max_strangeness}
    if server["target"]:
        return connect(**server, model=model or "", **limits)
    from limner.model.running import Model

    return Model.load(model or "fashion", **limits)
