"""The loop of docs/declined.md, on drawn steel: a new defect arrives, and a new model goes live."""

import json
import shutil
from pathlib import Path

import numpy as np
import yaml
from PIL import Image, ImageDraw, ImageFilter

from tests.support.environment import ROOT, limner, program, run
from tests.support.http import call
from tests.support.servers import Server, eventually, load

SIDE = 48
KNOWN, NEW = ("inclusion", "patches", "pitted"), "scratches"


def surface(defect, random):
    image = Image.new("L", (SIDE, SIDE), int(random.integers(115, 135)))
    pen = ImageDraw.Draw(image)
    for _ in range({"inclusion": 4, "patches": 3, "pitted": 40, "scratches": 3}[defect]):
        x, y = random.integers(0, SIDE, 2).tolist()
        if defect == "scratches":
            pen.line([x, 0, x + int(random.integers(-4, 5)), SIDE], 240, 2)
        else:
            width, height = {"inclusion": (9, 1), "patches": (8, 8), "pitted": (1, 1)}[defect]
            pen.ellipse([x - width, y - height, x + width, y + height], 60)
    grain = random.normal(0, 4, (SIDE, SIDE))
    pixels = image.filter(ImageFilter.GaussianBlur(0.7)) + grain
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def draw(folder, defects, count, random):
    for defect in defects:
        (folder / defect).mkdir(parents=True)
        for number in range(count):
            surface(defect, random).save(folder / defect / f"{number}.png")


def is_alerting(server, before, folder):
    """Whether the shipped rule fires if each minute of an hour brings the calls since `before`."""
    series = [
        {
            "series": f'limner_predictions_total{{model="steel",outcome="{outcome}"}}',
            "values": f"0+{count - before.get(outcome, 0):.0f}x60",
        }
        for outcome, count in outcomes(server).items()
    ]
    silence = {"eval_time": "60m", "alertname": "LimnerUnfamiliarRising", "exp_alerts": []}
    test = {"interval": "1m", "input_series": series, "alert_rule_test": [silence]}
    rules = [str(ROOT / "deploy/monitoring/alerts.yaml")]
    (folder / "test.yaml").write_text(yaml.dump({"rule_files": rules, "tests": [test]}))
    done = run(program("promtool"), "test", "rules", folder / "test.yaml", check=False)
    assert not done.returncode or 'alertname="LimnerUnfamiliarRising"' in done.stdout + done.stderr
    return bool(done.returncode)


def outcomes(server):
    names = "answered", "unsure", "unfamiliar"
    return {name: server.metric("predictions_total", outcome=name) for name in names}


def test_a_new_defect_is_noticed_found_labelled_and_served(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    draw(Path("pictures/train"), KNOWN, 30, random)
    draw(Path("pictures/test"), [*KNOWN, NEW], 15, random)
    draw(Path("line"), [*KNOWN, NEW], 20, random)
    arriving = {path.read_bytes(): path.parent.name for path in sorted(Path("line").glob("*/*"))}
    Path("models").mkdir()
    limner("export", "pictures", "-o", "models/steel.onnx")

    with Server("models", "--http-port=0", "--keep-declined=declined") as server:

        def send(*defects):
            files = (file for file, defect in arriving.items() if defect in defects)
            return [call(server, "/v1/classify", file).labels[0] for file in files]

        send(*KNOWN)
        assert not is_alerting(server, {}, tmp_path)
        before = outcomes(server)
        send(*KNOWN, NEW)
        assert is_alerting(server, before, tmp_path)
        declined = outcomes(server)["unsure"] + outcomes(server)["unfamiliar"]
        eventually(lambda: server.metric("declined_pictures_total") == declined)

        five = json.loads(limner("audit", "declined", "--json").stdout)["look_alikes"][0][:5]
        assert [arriving[Path(file).read_bytes()] for file in five] == [NEW] * 5
        Path("pictures/train", NEW).mkdir()
        for file in five:
            shutil.copy(file, Path("pictures/train", NEW))
        limner("export", "pictures", "-o", "steel.onnx")
        flags = "--against", "models/steel.onnx", "--json"
        report = json.loads(limner("evaluate", "steel.onnx", "pictures", *flags).stdout)
        assert report["against"]["more_than_chance"]
        assert report["accuracy"] > 0.95 > report["against"]["old"]["accuracy"]

        def version():
            return call(server, "/v1/classify", next(iter(arriving))).json["model_version"]

        with load(version, threads=1) as results:
            old = version()
            Path("steel.onnx").replace("models/steel.onnx")
            eventually(lambda: version() != old, 120)
        assert set(results) == {"ok"}
        assert send(NEW).count(NEW) >= 16
