"""Upgrades what earlier releases wrote in a run folder, as it is read. The files themselves stay as they are.

A resumed run holds files of both formats, so each file is judged by itself.
"""

from dataclasses import replace
from typing import Any

from trainer.config.architectures import NO_PRETRAINED
from trainer.data import layouts

Json = dict[str, Any]
ONE_MODEL = {"ensemble": 1}  # format 1 had no ensembles


def upgrade_record(record: Json) -> Json:
    """run.json"""
    if record["format_version"] > 1:
        return record
    device = record["device"].rpartition(", ")[0]  # it ended with the plan, which the settings hold
    record = record | {part: record[part] | {"pretrained": NO_PRETRAINED} | ONE_MODEL for part in ("given", "settings")}
    aliases = {split: [fingerprint] for split, fingerprint in record["fingerprints"].items()}
    return record | {"aliases": aliases, "device": device, "text_input": record["settings"]["tokenizer"] is not None}


def upgrade_sweep(record: Json) -> Json:
    """sweep.json"""
    return record if record["format_version"] > 1 else record | {"config": ONE_MODEL | record["config"]}


def upgrade_checkpoint(checkpoint: Json) -> Json:
    """ckpt-STEP.json. In format 1, a temperature was the only calibration."""

    def calibrated(values: Json | None) -> Json | None:
        if not values or "temperature" not in values:
            return values
        temperature = values.pop("temperature")
        return values | {"calibration": [] if temperature == 1 else [temperature]}

    return checkpoint | {part: calibrated(checkpoint[part]) for part in ("evaluation", "progress")}


def upgrade_fitted(fitted: Json) -> Json:
    """fitted.json. That of format 1 has no version number."""
    if "format_version" in fitted:
        return fitted
    spec = replace(layouts.spec_of(fitted["layout"], _encoder_entries(fitted)), unrepaired=True, plain_loss=True)
    encoders = _encoders(fitted["features"])
    return {"spec": spec.to_json(), "encoders": encoders, "target": _target(fitted["target"]), "code": fitted["code"]}


def _target(target: Json) -> Json:
    """In format 1, only these labels were affirmative."""
    if "counts" not in target:
        return target
    affirmative = [label for label in target["labels"] if label.lower() in ("true", "yes", "y", "t", "on", "1")]
    return target | {"affirmative": next(iter(affirmative), None)}


def _encoder_entries(fitted: Json) -> dict[str, str]:
    """Each input's encoder, in the order in which the run's fingerprints took them."""
    kinds = fitted["layout"]["kinds"]
    types = {feature["fitted"]["column"]: feature["type"] for feature in fitted["features"]}
    # Features that came from --init_from are in the earlier table's order. Only seq2seq departs from its own table's.
    order = types if fitted["layout"]["task"] == "seq2seq" else [name for name in kinds if name in types]
    by_kind = ("number", "category", "tensor")
    return {name: kinds[name] if types[name] in by_kind else _RENAMED.get(types[name], types[name]) for name in order}


_RENAMED = {"step": "series", "tensor": "array"}


def _encoders(features: list[Json]) -> list[Json]:
    """Format 1 had one feature for each column, or for each part of a date."""
    groups: dict[tuple[str, str], list[Json]] = {}
    for feature in features:
        joint = feature["type"] in ("number", "category", "step")
        groups.setdefault((feature["type"], "" if joint else feature["fitted"]["column"]), []).append(feature["fitted"])
    encoders = []
    for (kind, _), members in groups.items():
        listed = {"number": "numbers", "category": "categories"}.get(kind)
        fitted = {listed: members} if listed else {key: value for key, value in members[0].items() if key != "column"}
        columns = list(dict.fromkeys(member["column"] for member in members))
        encoders.append({"type": _RENAMED.get(kind, kind), "fitted": {"columns": columns, **fitted}})
    return encoders
