"""`limner parity`."""

import click

from limner.cli.output import echo_table


@click.command()
@click.argument("model", default="fashion")
@click.option("--provider", default="cuda", help="The execution provider to check.")
def parity(model: str, provider: str) -> None:
    """Check a provider's answers and speed against the CPU's."""
    import numpy as np

    from limner.model.parity import probe_images
    from limner.model.running import Model

    theirs, ours = Model.load(model, provider=provider), Model.load(model)
    probes = probe_images(ours.file)
    gap = np.abs(theirs.run(probes).probabilities - ours.run(probes).probabilities).max()
    click.echo(f"{provider} agrees with the CPU on {len(probes)} probe images, within {gap:.1e}.")

    counts = sorted({1, min(64, theirs.images_a_run), theirs.images_a_run})
    rows = [(str(count), f"{theirs.seconds_a_run(count) / count * 1e6:.1f}") for count in counts]
    echo_table([("batch", f"{provider}, µs an image"), *rows])
    click.echo(f"One CPU thread takes {ours.seconds_an_image * 1e6:.1f} µs an image in a batch.")
