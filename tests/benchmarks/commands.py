"""Each command under each feature map, on few photos and on many: commands FOLDER [FEATURES ...]

FOLDER has class folders under train and test. Each export starts with an empty cache.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.measuring import table, timed
from tests.support.environment import LIMNER
from tests.support.servers import Server

FEW = 10  # photos of each class, in each part


def cost(*words, cache):
    """Seconds, and peak megabytes."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    env = os.environ | {"LIMNER_CACHE": str(cache)}
    process = subprocess.Popen([*LIMNER, *map(str, words)], env=env, **quiet)
    (_, status, usage), seconds = timed(lambda: os.wait4(process.pid, 0))
    assert status == 0, words
    return f"{seconds:.1f} s, {usage.ru_maxrss * 1024 / 1e6:,.0f} MB"


def copied(source, target, most):
    for folder in source.glob("t*/*"):
        (own := target / folder.relative_to(source)).mkdir(parents=True)
        for file in sorted(folder.iterdir())[:most]:
            shutil.copy(file, own)
    return target


def costs(source, features, most):
    with tempfile.TemporaryDirectory() as name:
        data, model = copied(source, Path(name, "data"), most), Path(name, "model.onnx")
        training, photo = sorted(data.glob("train/*/*")), min(data.glob("test/*/*"))
        export = "export", data, "--features", features, "-o", model
        column = {"Training photos": f"{len(training):,}", "`export`": cost(*export, cache=name)}
        for file in training[:3]:
            file.unlink()
        commands = {
            "`export` again, less three files": export,
            "`audit`, after that": ("audit", data, "--features", features),
            "`evaluate`": ("evaluate", model, data),
            "`classify`, the test part": ("classify", data / "test", "--model", model),
            "`classify`, one photo": ("classify", photo, "--model", model),
            "`explain -o`": ("explain", photo, "--model", model, "-o", Path(name, "why.png")),
        }
        column |= {title: cost(*words, cache=name) for title, words in commands.items()}
        server, seconds = timed(lambda: Server(model, env={"LIMNER_WORKERS": ""}))
        with server:
            return column | {"`serve`, until ready": f"{seconds:.1f} s"}


def main(folder, *feature_maps):
    feature_maps = feature_maps or ("detectors", "mobilenet", "dinov2")
    for most in (FEW, None):
        columns = [costs(Path(folder), features, most) for features in feature_maps]
        table(["", *feature_maps], *([row, *(c[row] for c in columns)] for row in columns[0]))


if __name__ == "__main__":
    main(*sys.argv[1:])
