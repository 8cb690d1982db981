"""`limner playground`."""

import contextlib
import signal
from typing import Any

import click

from limner.cli.options import classifier_options, connect


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8080)
@classifier_options
def playground(port: int, model: str | None, **server: Any) -> None:
    """Serve a page on which to draw, and watch a model decide."""
    from limner.playground.own_server import own_server
    from limner.playground.web import Playground

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        if not server["target"]:
            server["target"], model = stack.enter_context(own_server(model)), None
        client = stack.enter_context(connect(**server))
        page = stack.enter_context(Playground(port, client, model))
        click.echo(f"The playground is at http://127.0.0.1:{page.server_port}/ (Ctrl-C stops it).")
        page.serve_forever()
