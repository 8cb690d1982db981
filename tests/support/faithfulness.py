import numpy as np


def margins_lost(model, images):
    """The mean fall in the winner's margin when five cells of a 28 x 28 image are blanked.

    By kind of margin: for the cells with the most evidence, and for random cells of the object.
    """
    rng, lost = np.random.default_rng(0), {"probabilities": [], "scores": []}
    for image in images:
        why = model.explain(image)
        winner, runner_up = (
            model.labels.index(label) for label in (why.prediction.best_guess, why.runner_up)
        )
        on_object = np.flatnonzero(image.reshape(7, 4, 7, 4).mean(axis=(1, 3)) > 10)
        choices = (
            [],
            np.argsort(-why.evidence.sum(axis=0), axis=None)[:5],
            rng.permutation(on_object)[:5],
        )
        kept = [~np.isin(np.arange(49), cells).reshape(7, 7) for cells in choices]
        verdicts = model.run(image * np.kron(kept, np.ones((4, 4), np.uint8)))
        for kind, falls in lost.items():
            margins = getattr(verdicts, kind)[:, winner] - getattr(verdicts, kind)[:, runner_up]
            falls.append(margins[0] - margins[1:])
    return {kind: np.mean(falls, axis=0) for kind, falls in lost.items()}
