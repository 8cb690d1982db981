import hashlib

import huggingface_hub
import numpy as np
import pytest
import safetensors.numpy

from limner_exporter.features.weights import Published, WeightsError
from tests.support.environment import SAMPLE, refusal

CONTENT = safetensors.numpy.save({"gain": np.ones(3, np.float32)})
PUBLISHED = Published("some/network", hashlib.sha256(CONTENT).hexdigest(), "a network")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Stands in for the Hub's client: `hub` is its local file, and what it would download."""
    state = {"file": tmp_path / "weights", "remote": CONTENT, "downloads": 0}

    def download(repository, name, force_download):
        if force_download or not state["file"].exists():
            state["file"].write_bytes(state["remote"])
            state["downloads"] += 1
        return state["file"]

    def kept(repository, name):
        return str(state["file"]) if state["file"].exists() else None

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", kept)
    return state


def test_weights_are_downloaded_once_and_again_if_damaged(hub):
    assert PUBLISHED.load()["gain"].tolist() == PUBLISHED.load()["gain"].tolist() == [1, 1, 1]
    assert hub["downloads"] == 1
    hub["file"].write_bytes(CONTENT[:-1])
    assert PUBLISHED.load()["gain"].tolist() == [1, 1, 1]


def test_other_weights_are_refused(hub):
    hub["remote"] = safetensors.numpy.save({"gain": np.zeros(3, np.float32)})
    with pytest.raises(WeightsError, match=PUBLISHED.sha256):
        PUBLISHED.load()


def test_offline_the_error_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    error = refusal("export", SAMPLE, "--limit=20", "--features=dinov2", "-o", tmp_path / "m.onnx")
    assert "cannot download the weights of facebook/dinov2-small" in error
    assert "--features detectors" in error
