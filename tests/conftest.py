import os

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from limner import Client, Model
from limner_exporter import export
from tests.support.environment import SAMPLE
from tests.support.servers import Server

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_feature_cache(tmp_path_factory):
    os.environ["LIMNER_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def sample():
    """Arrays by name: train_images, train_labels, test_images, test_labels."""
    with np.load(SAMPLE) as archive:
        return dict(archive)


@pytest.fixture(scope="session")
def images(sample):
    return sample["test_images"]


@pytest.fixture(scope="session")
def model():
    return Model.load("fashion")


@pytest.fixture(scope="session")
def server():
    """Two workers and the bundled models. A test that disturbs a server starts its own."""
    with Server("--workers=2", "--http-port=0") as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    with Client(server.target) as connected:
        yield connected


@pytest.fixture(scope="session")
def awkward_model(sample, tmp_path_factory):
    """The path of a model whose labels look like markup."""
    path = tmp_path_factory.mktemp("models") / "awkward.onnx"
    names = {
        "Sneaker": '<img src=x onerror="alert(1)">',
        "Trouser": 'a "b"\\ $\\frac$\né\x1b[31m靴',
    }
    rows = np.isin(sample["train_labels"], list(names))
    labels = [names[label] for label in sample["train_labels"][rows]]
    export(sample["train_images"][rows], labels, path, preset="classic", pictures=True)
    return path
