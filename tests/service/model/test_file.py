import json

import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from limner import LimnerError, Model
from limner.model.file import ModelFile, model_path, sealed

FASHION = model_path("fashion").read_bytes()
CLASSIC = model_path("fashion-classic").read_bytes()


def with_card(edit, seal=True):
    model = onnx.load_from_string(FASHION)
    (entry,) = (entry for entry in model.metadata_props if entry.key == "limner")
    card = json.loads(entry.value)
    edit(card)
    entry.value = json.dumps(card)
    if not seal:
        return model.SerializeToString()
    model.metadata_props.pop()
    return sealed(model.SerializeToString())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "damaged"),
        (b"<html>Not Found</html>", "not ONNX"),
        (FASHION[:100_000], "cut short"),
        (onnx.ModelProto(graph=onnx.GraphProto(name="x")).SerializeToString(), "no limner model"),
        (FASHION.replace(b'"Sneaker"', b'"Slipper"'), "checksum"),
        (with_card(lambda card: card.update(format_version=1), seal=False), "checksum"),
        (with_card(lambda card: card.update(format_version=99)), "upgrade limner"),
        (with_card(lambda card: card.update(framing=None)), r"card is damaged.*\$.framing"),
        (with_card(lambda card: card.update(labels=["too", "few"])), "labels do not match"),
        (with_card(lambda card: card["recipe"].pop("cell")), "missing required field `cell`"),
        (with_card(lambda card: card["thresholds"].update(min_confidence=2)), "min_confidence"),
    ],
    ids=range(11),
)
def test_a_bad_model_file_is_named_with_its_fault(tmp_path, data, message):
    (tmp_path / "bad.onnx").write_bytes(data)
    with pytest.raises(LimnerError, match=f"bad.onnx.*{message}"):
        Model.load(tmp_path / "bad.onnx")


@given(st.integers(0, len(CLASSIC) - 1) | st.integers(-200, -1), st.integers(1, 255))
def test_a_change_to_any_byte_is_refused(place, change):
    damaged = bytearray(CLASSIC)
    damaged[place] ^= change
    with pytest.raises(LimnerError):
        ModelFile.parse("damaged", bytes(damaged))


def test_a_file_survives_loading_and_saving_with_onnx():
    saved = onnx.load_from_string(FASHION).SerializeToString()
    assert ModelFile.parse("saved", saved).version == ModelFile.read("fashion").version


def test_every_large_weight_has_a_name():
    graph = onnx.load_from_string(ModelFile.read("fashion").explaining_graph()).graph
    names = {tensor.name for tensor in graph.initializer if len(tensor.raw_data) > 4096}
    assert {"embedding.axes", "prototypes", "vote.weights"} <= names
    assert not [name for name in names if name.startswith("constant")]
