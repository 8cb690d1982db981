"""The three feature maps on real pictures, beside logistic regression on the stock networks.

    python -m tests.benchmarks.features FOLDER [accuracy] [speed]

FOLDER holds each of SETS, with train and test parts. `speed` needs `accuracy`'s models, and draws
docs/features.png. Results are kept in BENCHMARK_DIR; delete them to measure again.
"""

import io
import json
import sys
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from limner import Model
from limner.drawing.colours import FAINT, INK, MUTED
from limner.drawing.style import styled_figure
from limner_exporter import export
from limner_exporter.features import dinov2, mobilenet
from limner_exporter.features.network import standardised
from limner_exporter.graph.running import Runner
from limner_exporter.graph.tensors import columns, integers, op
from limner_exporter.threads import in_threads
from tests.benchmarks.measuring import WORK, table
from tests.support.environment import ROOT

SETS = "trash", "cifar", "steel", "digits", "omniglot", "tiles"


def listed(folder):
    """Files and labels."""
    files = sorted(folder.glob("*/*"))
    return files, np.array([path.parent.name for path in files])


@cache
def stock(network):
    """In floats at 224 pixels: the last map's mean, or the class token beside the patches' mean."""

    def features(images):
        planes = standardised(op.cast(op.transpose(images, perm=[0, 3, 1, 2]), to=np.float32))
        if network == "mobilenet":
            last = mobilenet.layers(planes, mobilenet.PUBLISHED.load()).last
            return op.flatten(op.global_average_pool(last))
        tokens = dinov2.published_tokens(planes, dinov2.PUBLISHED.load())
        patches = op.reduce_mean(columns(tokens, 1), integers([1]))
        return op.flatten(op.concat([columns(tokens, 0, 1), patches], axis=1))

    return Runner(features, np.uint8, (224, 224, 3))


def stretched(file):
    return np.asarray(Image.open(file).convert("RGB").resize((224, 224)))[None]


def logistic(network, data, files):
    """Its strength, and whether to standardise, are chosen by cross-validation."""

    def features(part, files):
        path = WORK / f"stock-{network}-{data.name}-{part}.npy"
        if not path.exists():
            run = stock(network)
            np.save(path, np.vstack(list(in_threads(lambda file: run(stretched(file)), files))))
        return np.load(path)

    scalers = [StandardScaler(), StandardScaler(with_std=False)]
    grid = {"standardscaler": scalers, "logisticregression__C": [0.003, 0.03, 0.3, 3]}
    regression = make_pipeline(scalers[0], LogisticRegression(max_iter=300))
    training, labels = listed(data / "train")
    search = GridSearchCV(regression, grid, cv=3).fit(features("train", training), labels)
    return search.predict(features("test", files))


def limner(features, data, files):
    path = WORK / f"{features}-{data.name}.onnx"
    if not path.exists():
        export(data, output=path, features=features)
    return np.array([each.best_guess for each in Model.load(path).classify_batch(files)])


def scored(folder, name, method, features):
    """Accuracy and mean recall on the test part."""
    path = WORK / f"{method.__name__}-{features}-{name}.json"
    if not path.exists():
        files, labels = listed(folder / name / "test")
        is_right = method(features, folder / name, files) == labels
        recalls = [is_right[labels == each].mean() for each in set(labels)]
        path.write_text(json.dumps([is_right.mean(), np.mean(recalls)]))
    return json.loads(path.read_text())


def accuracy(folder):
    for network in ("mobilenet", "dinov2"):
        rows, savings = [], []
        for name in SETS:
            ours, theirs = (scored(folder, name, how, network) for how in (limner, logistic))
            saving = 1 - (1 - ours[0]) / max(1 - theirs[0], 1e-9)
            savings += [saving] * (name != "tiles")
            rows.append([name, *(f"{share:.2%}" for share in (*ours, *theirs)), f"{saving:.0%}"])
        rows.append(["mean, without tiles", "", "", "", "", f"{np.mean(savings):.0%}"])
        table(["Set", network, "Mean recall", "Logistic", "Mean recall", "Fewer errors"], *rows)
    table(
        ["Set", "detectors", "Mean recall"],
        *([n, *(f"{share:.2%}" for share in scored(folder, n, limner, "detectors"))] for n in SETS),
    )


def speed(folder):
    """A lone JPEG of trash, on one thread, in turns. The logistic rows omit their last step."""
    files = [path.read_bytes() for path in listed(folder / "trash/test")[0][::60]]
    actions = {"decoding": lambda file: Image.open(io.BytesIO(file)).load()}
    for features in ("detectors", "mobilenet", "dinov2"):
        actions[limner, features] = Model.load(WORK / f"{features}-trash.onnx").classify
    for network in ("mobilenet", "dinov2"):
        run, ready = stock(network), stretched(io.BytesIO(files[0]))
        actions[f"stock {network} alone"] = lambda _, run=run, ready=ready: run(ready)
        actions[logistic, network] = lambda file, run=run: run(stretched(io.BytesIO(file)))
    times = {name: [] for name in actions}
    with threadpool_limits(1):
        for file in files:
            for name, action in actions.items():
                times[name].append(warm_milliseconds(partial(action, file)))
    times = {name: np.median(values) for name, values in times.items()}
    table(["What", "ms an image"], *([title(name), f"{ms:.2f}"] for name, ms in times.items()))
    points = {name: ms for name, ms in times.items() if isinstance(name, tuple)}
    draw({name: (ms, 100 * scored(folder, "trash", *name)[0]) for name, ms in points.items()})


def warm_milliseconds(action):
    """The thread's own time in a run, over 30 ms or more of them, after one to warm the caches."""
    action()
    count, started = 0, time.thread_time()
    while (spent := time.thread_time() - started) < 0.03:
        action()
        count += 1
    return 1000 * spent / count


def title(name):
    if isinstance(name, str):
        return name
    return f"limner, {name[1]}" if name[0] is limner else f"stock {name[1]} + logistic"


def draw(points):
    with styled_figure(7.2, 3.8, str(ROOT / "docs/features.png"), layout="constrained") as figure:
        axes = figure.subplots()
        for method, colour, side in ((logistic, MUTED, 1), (limner, INK, -1)):
            own = {name: point for name, point in points.items() if name[0] is method}
            axes.plot(*zip(*own.values(), strict=True), "o", color=colour)
            for name, (ms, percent) in own.items():
                text = f"{title(name)}\n{percent:.1f}%, {ms:.{3 if ms > 99 else 2}g} ms"
                look = {"ha": "left" if side > 0 else "right", "va": "center", "color": colour}
                axes.annotate(
                    text, (ms, percent), (8 * side, 0), textcoords="offset points", **look
                )
        axes.set(xscale="log", ylabel="TrashNet test accuracy, %")
        axes.set_xlabel("ms an image on one thread, decoding included")
        axes.set_xticks([1, 10, 100], ["1", "10", "100"])
        axes.margins(x=0.42, y=0.2)  # room for the labels
        axes.grid(color=FAINT, linewidth=0.5)


if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    for step in sys.argv[2:] or ("accuracy", "speed"):
        {"accuracy": accuracy, "speed": speed}[step](Path(sys.argv[1]))
