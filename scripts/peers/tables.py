"""A peer's defaults on a job that scripts/table_quality.py wrote. Prints its log loss or RMSE.

python tables.py catboost|autogluon JOB
"""

import json
import sys
import tempfile

import numpy as np
import pandas as pd


def frame(job, split):
    """A missing category is a level of its own."""
    table = pd.DataFrame(job[f"x_{split}"]).rename(columns=str)
    for position in job["categories"]:
        table[str(position)] = table[str(position)].fillna(-1).astype(int).astype(str)
    return table


def catboost(job):
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind = CatBoostRegressor if job["task"] == "regression" else CatBoostClassifier
    model = kind(verbose=False, allow_writing_files=False)
    model.fit(frame(job, "train"), job["y_train"], cat_features=job["categories"].tolist())
    if job["task"] == "regression":
        return model.predict(frame(job, "held"))
    return pd.DataFrame(model.predict_proba(frame(job, "held")), columns=model.classes_)


def autogluon(job):
    from autogluon.tabular import TabularPredictor

    classes = len(np.unique(job["y_train"]))
    kind = "regression" if job["task"] == "regression" else "binary" if classes == 2 else "multiclass"
    metric = "rmse" if kind == "regression" else "log_loss"
    with tempfile.TemporaryDirectory() as folder:
        model = TabularPredictor("y", kind, metric, folder, verbosity=0)
        model.fit(frame(job, "train").assign(y=job["y_train"]))
        return (model.predict if kind == "regression" else model.predict_proba)(frame(job, "held"))


def loss(job, answers):
    """As in trainer, the log loss leaves out the classes that training never saw."""
    truth = job["y_held"]
    if job["task"] == "regression":
        return np.sqrt(np.mean((np.asarray(answers) - truth) ** 2))
    chances = [row.get(label, 0) for label, row in zip(truth, answers.to_dict("records"), strict=True)]
    return -np.log(np.maximum(chances, 1e-7))[np.isin(truth, job["y_train"])].mean()


if __name__ == "__main__":
    peer, job = {"catboost": catboost, "autogluon": autogluon}[sys.argv[1]], np.load(sys.argv[2])
    print(json.dumps(float(loss(job, peer(job)))))
