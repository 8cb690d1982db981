"""The `limner` command. Commands import what they need when they run, so that help is instant."""

import sys

import click

from limner.errors import LimnerError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="limner")
def limner() -> None:
    """Classify images with named detectors and prototypes, and see why."""


def main() -> None:
    """Runs the command line. A user's mistake ends in one line on stderr, never a traceback."""
    try:
        sys.exit(limner(standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "limner"
        click.echo(f"limner: {error.format_message()} See `{command} --help`.", err=True)
        sys.exit(2)
    except (LimnerError, OSError) as error:
        sys.exit(f"limner: {error}")
    except click.Abort:
        sys.exit(130)
