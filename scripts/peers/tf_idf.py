"""Prints the validation and test scores of logistic regression on sublinear TF-IDF of words and pairs of words.

The penalty is chosen on validation data, and so is each label's threshold. See scripts/sequence_quality.py.
"""

import json
import sys
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, precision_recall_curve
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer

HELD_OUT = ("validation", "test")
WORD = r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]{2,}"  # scikit-learn's, but each Chinese character is a word


def accuracies(x, y, c):
    model = LogisticRegression(C=c, max_iter=300).fit(x["train"], y["train"])
    return [model.score(x[split], y[split]) for split in HELD_OUT]


def best_threshold(truth, probabilities):
    precision, recall, thresholds = precision_recall_curve(truth, probabilities)
    return thresholds[np.argmax((precision * recall / np.maximum(precision + recall, 1e-9))[:-1])]


def mean_f1s(x, y, c):
    sets = {split: [cell.split(",") for cell in cells] for split, cells in y.items()}
    binarizer = MultiLabelBinarizer().fit(sets["train"])
    y = {split: binarizer.transform(own) for split, own in sets.items()}
    model = OneVsRestClassifier(LogisticRegression(C=c, solver="liblinear", dual=True)).fit(x["train"], y["train"])
    found = {split: model.predict_proba(x[split]) for split in HELD_OUT}
    thresholds = list(map(best_threshold, y["validation"].T, found["validation"].T))
    return [f1_score(y[split], found[split] >= thresholds, average="macro") for split in HELD_OUT]


def main():
    job = json.loads(Path(sys.argv[1]).read_text())
    score = mean_f1s if job.pop("task") == "multilabel" else accuracies
    weigher = TfidfVectorizer(token_pattern=WORD, ngram_range=(1, 2), sublinear_tf=True).fit(job["train"][0])
    x = {split: weigher.transform(texts) for split, (texts, _) in job.items()}
    y = {split: labels for split, (_, labels) in job.items()}
    print(json.dumps(max((score(x, y, c) for c in (1, 10, 100)), key=lambda scores: scores[0])))


if __name__ == "__main__":
    main()
