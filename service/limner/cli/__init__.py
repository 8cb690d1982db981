"""The `limner` command. Commands import what they need when they run, so that help is instant."""

import io
import os
import sys
import warnings

import click

from limner.cli import (
    auditing,
    classifying,
    evaluating,
    explaining,
    exporting,
    inspecting,
    parity,
    playing,
    serving,
)
from limner.cli.output import printable
from limner.errors import LimnerError

_COMMANDS = [
    *(auditing.audit, exporting.export, evaluating.evaluate, serving.serve, serving.health),
    *(classifying.classify, explaining.explain, inspecting.inspect, parity.parity),
    playing.playground,
]


@click.group(
    commands=_COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="limner")
def cli() -> None:
    """Classify images with named detectors and prototypes, and see why."""


def main() -> None:
    """Runs the command line. A user's mistake ends in one line on stderr, never a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # labels may be in any script
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # BLAS's threads would otherwise spin after each product, while ONNX Runtime needs the cores.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "10")
    warnings.filterwarnings("ignore", module="PIL")  # on damaged or huge files, which we report
    try:
        sys.exit(cli(prog_name="limner", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "limner"
        click.echo(f"limner: {error.format_message()} See `{command} --help`.", err=True)
        sys.exit(2)
    except (LimnerError, OSError) as error:
        sys.exit(f"limner: {printable(str(error))}")
    except click.Abort:
        sys.exit(130)
