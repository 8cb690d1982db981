"""`limner parity`."""

import time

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

    def microseconds(loaded: Model, count: int) -> str:
        images, times = np.resize(probes, (count, *probes.shape[1:])), []
        for _ in range(20):
            started = time.perf_counter()
            loaded.run(images)
            times.append(time.perf_counter() - started)
        return f"{np.median(times) / count * 1e6:.1f}"

    rows = [(str(n), microseconds(theirs, n), microseconds(ours, n)) for n in (1, 64, 1024)]
    echo_table([("batch", f"{provider}, µs an image", "one CPU thread"), *rows])
