import numpy as np
import onnx
import pytest

from limner import Model
from limner.model.file import BUNDLED
from tests.support import oracle

BLANKS = np.kron(1 - np.eye(49, dtype=np.uint8).reshape(49, 7, 7), np.ones((4, 4), np.uint8))


@pytest.fixture(scope="module", params=BUNDLED)
def bundled(request):
    return Model.load(request.param)


def rivals(model, why):
    return [model.labels.index(label) for label in (why.prediction.best_guess, why.runner_up)]


def test_a_cells_evidence_is_the_margin_lost_without_it(bundled, images):
    why = bundled.explain(images[4])
    winner, runner_up = bundled.run(images[4] * BLANKS).scores[:, rivals(bundled, why)].T
    lost = why.margin - (winner - runner_up)
    np.testing.assert_allclose(why.evidence.sum(axis=0).ravel(), lost, atol=1e-3 * abs(why.margin))


@pytest.mark.parametrize("row", range(5))
def test_each_detectors_share_follows_from_finite_differences(bundled, images, row):
    graph = onnx.load_from_string(bundled.file.explaining_graph()).graph
    weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    why = bundled.explain(images[row])
    by_cell = why.evidence.reshape(len(why.detectors), -1)
    detect = oracle.classic_features if "embedding.scale" in weights else oracle.balanced_features

    def margins(features):
        winner, runner_up = oracle.scores(features, weights, bundled.card).T[rivals(bundled, why)]
        return winner - runner_up

    whole = detect(images[row])
    for cell in np.argsort(-np.abs(by_cell.sum(axis=0)))[:3]:
        blanked = detect(images[row] * BLANKS[cell])
        own_features = np.eye(len(by_cell)).repeat(49, axis=1)
        steps = 1e-4 * own_features * (whole - blanked)
        ends = [(margins(end + steps) - margins(end - steps)) / 2e-4 for end in (whole, blanked)]
        shares = np.mean(ends, axis=0)
        shares += (by_cell[:, cell].sum() - shares.sum()) * np.abs(shares) / np.abs(shares).sum()
        np.testing.assert_allclose(by_cell[:, cell], shares, atol=0.12 * np.abs(shares).max())
