"""Runs the explaining branch of a model's graph, which Classify never pays for."""

import numpy as np

from limner.arrays import Indices, Pixels
from limner.explanation import Explanation, PrototypeMatch
from limner.model_file import EXPLAINER_KEY, PICTURES_KEY, ModelFile
from limner.pictures import unpack_pictures
from limner.prediction import Verdicts
from limner.providers import Session

OUTPUTS = ("runner_up", "maps", "features", "evidence", "kernel", "votes")
_SHOWN = 3


def prototype_pictures(file: ModelFile) -> Pixels | None:
    """A picture for each prototype, unless the model was exported without them."""
    packed = file.attachment(PICTURES_KEY)
    return unpack_pictures(packed, sum(file.card.prototypes), file.card.framing) if packed else None


class Explainer:
    def __init__(self, file: ModelFile) -> None:
        # Concatenating protobuf messages merges them: the extra nodes and outputs join the graph.
        self._session = Session(file.data + file.attachment(EXPLAINER_KEY))
        self._card = file.card
        self._classes = np.repeat(np.arange(len(file.card.labels)), file.card.prototypes)
        self._pictures = prototype_pictures(file)

    def explain(self, framed: Pixels, verdict: Verdicts) -> Explanation:
        """Explains the verdict that the model gave on one framed image."""
        outputs = self._session.run(OUTPUTS, framed[None])
        runner_up, maps, features, evidence, kernel, votes = (output[0] for output in outputs)
        labels, winner = self._card.labels, verdict.best_guess[0]

        def matches(prototypes: Indices) -> tuple[PrototypeMatch, ...]:
            return tuple(
                PrototypeMatch(
                    index,
                    labels[self._classes[index]],
                    float(kernel[index]),
                    float(votes[index]),
                    None if self._pictures is None else self._pictures[index],
                )
                for index in prototypes[:_SHOWN].tolist()
            )

        def nearest(label: int) -> tuple[PrototypeMatch, ...]:
            own = np.flatnonzero(self._classes == label)
            return matches(own[np.argsort(-kernel[own], kind="stable")])

        in_favour = np.flatnonzero(votes > 0)
        return Explanation(
            prediction=verdict.predictions(labels, top_k=len(labels))[0],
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
