"""Runs the explaining branch of a model's graph, which Classify never pays for."""

from collections.abc import Iterator

import numpy as np

from limner.arrays import Indices, Pixels
from limner.model.file import ModelFile
from limner.model.pictures import StoredPictures
from limner.model.providers import Session
from limner.results.explanation import Explanation, PrototypeMatch
from limner.results.table import Results

_OUTPUTS = ("evidence", "runner_up", "maps", "features", "kernel", "votes")
_SHOWN = 3
_PIXELS_A_RUN = 100_000
_CELLS_A_NETWORK_RUN = 8  # whatever the frame, which a network may enlarge


class Explainer:
    def __init__(self, file: ModelFile) -> None:
        framing, cell = file.card.framing, file.card.recipe["cell"]
        rows, columns = np.indices((framing.height, framing.width)) // cell
        self._cell_numbers = rows * (framing.width // cell) + columns
        self._session = Session(file.explaining_graph())
        self._card = file.card
        self._classes = np.repeat(np.arange(len(file.card.labels)), file.card.prototypes)
        self._pictures = StoredPictures(file)

    def explain(self, framed: Pixels, verdict: Results) -> Explanation:
        """Explains the verdict that the model gave on one framed image."""
        runs = [self._session.run(_OUTPUTS, batch) for batch in self._with_cells_blanked(framed)]
        runner_up, maps, features, kernel, votes = (output[0] for output in runs[0][1:])
        evidence = np.concatenate([run[0] for run in runs]).T.reshape(features.shape)
        labels, winner = self._card.labels, verdict.best_guess[0]

        def matches(prototypes: Indices) -> tuple[PrototypeMatch, ...]:
            return tuple(
                PrototypeMatch(
                    index,
                    labels[self._classes[index]],
                    float(kernel[index]),
                    float(votes[index]),
                    self._pictures.get(index),
                )
                for index in prototypes[:_SHOWN].tolist()
            )

        def nearest(label: int) -> tuple[PrototypeMatch, ...]:
            own = np.flatnonzero(self._classes == label)
            return matches(own[np.argsort(-kernel[own], kind="stable")])

        in_favour = np.flatnonzero(votes > 0)
        return Explanation(
            prediction=verdict.predictions(top_k=len(labels))[0],
            runner_up=labels[runner_up],
            margin=float(verdict.scores[0, winner] - verdict.scores[0, runner_up]),
            framed=framed,
            detectors=tuple(self._card.detectors),
            maps=maps,
            features=features,
            evidence=evidence,
            look_alikes=nearest(winner) + nearest(runner_up),
            deciders=matches(in_favour[np.argsort(-votes[in_favour], kind="stable")]),
        )

    def _with_cells_blanked(self, framed: Pixels) -> Iterator[Pixels]:
        """Batches of the image itself, then copies that each lack a cell, row by row.

        An object's cell is blanked with the background, and a scene's with its mean colour.
        """
        framing, numbers = self._card.framing, self._cell_numbers
        blank = framing.background_level if framing.mode == "object" else framed.mean(axis=(0, 1))
        cells = np.arange(numbers.max() + 1)
        is_network = self._card.recipe["features"] != "detectors"
        step = _CELLS_A_NETWORK_RUN if is_network else max(1, _PIXELS_A_RUN // numbers.size)
        for some in np.array_split(cells, -(-len(cells) // step)):
            batch = np.repeat(framed[None], 1 + len(some), axis=0)
            batch[1:][numbers == some[:, None, None]] = blank
            yield batch
