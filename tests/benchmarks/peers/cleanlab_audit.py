"""Runs cleanlab's Datalab on saved features, and prints what it found as JSON.

python cleanlab_audit.py FILE.npz
"""

import contextlib
import json
import sys
import time

import numpy as np
from cleanlab import Datalab
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import cross_val_predict


def found(kind, labels, **inputs):
    lab = Datalab({"label": labels}, label_name="label", verbosity=0)
    with contextlib.redirect_stdout(sys.stderr):
        lab.find_issues(issue_types={kind: {}}, **inputs)
    issues = lab.get_issues(kind)
    return issues[issues[f"is_{kind}_issue"]].sort_values(f"{kind}_score")


def by_neighbours(features, labels):
    return found("label", labels, features=features).index.tolist()


def by_regression(features, labels):
    """From held-out probabilities, with the penalty tuned."""
    features = features / features.std()
    tuned = LogisticRegressionCV(
        Cs=np.logspace(-3, 0, 4), cv=3, scoring="neg_log_loss", max_iter=300
    )
    model = LogisticRegression(C=np.ravel(tuned.fit(features, labels).C_)[0], max_iter=300)
    probabilities = cross_val_predict(model, features, labels, cv=5, method="predict_proba")
    return found("label", labels, pred_probs=probabilities).index.tolist()


def duplicates(features, labels):
    sets = found("near_duplicate", labels, features=features)["near_duplicate_sets"]
    return [[row, *map(int, others)] for row, others in sets.items()]


if __name__ == "__main__":
    saved, results = np.load(sys.argv[1]), {}
    searches = [(each, "features") for each in (by_neighbours, by_regression, duplicates)]
    for search, kind in [*searches, (duplicates, "pixels")]:
        started = time.process_time()
        rows = search(saved[kind], saved["labels"])
        results[f"{search.__name__}, {kind}"] = rows, time.process_time() - started
    print(json.dumps(results))
