"""LightGBM with its defaults. Reads the jobs that scripts/table_quality.py wrote, and prints their scores."""

import json
import sys

import lightgbm
import numpy as np
import pandas as pd
from sklearn import metrics


def score(path):
    job = np.load(path)
    task, categories = str(job["task"]), job["categories"].tolist()
    train, held = (pd.DataFrame(job[f"x_{split}"]) for split in ("train", "held"))
    model = (lightgbm.LGBMRegressor if task == "regression" else lightgbm.LGBMClassifier)(verbose=-1)
    model.fit(train, job["y_train"], categorical_feature=categories)
    if task == "regression":
        return {"rmse": metrics.root_mean_squared_error(job["y_held"], model.predict(held))}
    scores = {"accuracy": metrics.accuracy_score(job["y_held"], model.predict(held))}
    if len(model.classes_) == 2:
        scores["auc"] = metrics.roc_auc_score(job["y_held"], model.predict_proba(held)[:, 1])
    return scores


print(json.dumps([score(path) for path in sys.argv[1:]]))
