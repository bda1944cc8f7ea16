"""Training on, resuming with and scoring data that Python holds."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import trainer

SMALL = dict(ensemble=1, target="churn", max_steps=10, summaries=False, xla=False)


def test_a_frame_trains_as_its_file_does(customers, tmp_path):
    frame, run = pd.read_csv(customers, dtype=str), tmp_path / "frame"
    assert trainer.inspect(frame, target="churn")["columns"] == trainer.inspect(customers, target="churn")["columns"]
    from_file = trainer.train(data=customers, logdir=tmp_path / "file", **SMALL)
    assert trainer.train(data=frame, logdir=run, **SMALL)["test"] == from_file["test"]
    assert json.loads((run / "run.json").read_text())["settings"]["data"] == "in-memory"
    assert "data: in-memory\n" in (run / "config.yaml").read_text()
    assert trainer.predict(run, pl.read_csv(customers)) == trainer.predict(run, customers)
    assert trainer.evaluate(run, frame.to_dict("records")) == trainer.evaluate(run, customers)

    for call in [trainer.evaluate, lambda logdir: trainer.train(logdir=logdir, max_steps=12)]:
        with pytest.raises(trainer.InputError, match="Pass that object again"):
            call(run)
    with pytest.raises(trainer.InputError, match="other data"):
        trainer.train(data=frame[1:], logdir=run, max_steps=12)
    assert trainer.train(data=frame, logdir=run, max_steps=12)["step"] == 12


def test_a_sweep_on_frames_resumes(customers, tmp_path):
    frame = pd.read_csv(customers)
    data = dict(data=frame[:800], validation_data=frame[800:1000], test_data=frame[1000:], logdir=tmp_path / "sweep")
    trainer.sweep(search={"learning_rate": "1e-3:1e-2:log"}, trials=1, **data, **SMALL)
    assert [trial["status"] for trial in trainer.sweep(trials=2, prune=False, **data)["trials"]] == ["finished"] * 2


def test_a_pair_a_list_of_targets_and_a_series_as_one_row(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.normal(size=60), "b": random.normal(size=60), "c": random.choice(["u", "v"], 60)})
    inputs, y = frame[["a", "b"]], frame["c"]
    assert trainer.inspect(data=frame, target=["b", "c"])["task"] == "multitarget"
    for pair in [(inputs.to_numpy(), y.to_numpy()), (inputs.to_numpy().tolist(), y.tolist()), (inputs, y.tolist())]:
        assert trainer.inspect(data=pair)["classes"] == y.value_counts().to_dict()
    trainer.train(data=(inputs, y), logdir=tmp_path / "run", max_steps=2, xla=False, summaries=False)
    model = trainer.load(tmp_path / "run")
    assert model.evaluate((inputs, y.tolist())) == model.evaluate(frame)
    assert model.predict(frame.iloc[3]) == model.predict(inputs.iloc[3][["b", "a"]]) == model.predict(frame[3:4])
    with pytest.raises(trainer.InputError, match=r"lacks 'b', which the model needs\. Its columns are: a\."):
        model.predict({"a": 1.0})
