"""Upgrades what earlier releases wrote in a run folder, as it is read. The files themselves stay as they are."""

from typing import Any

from trainer.data import layouts


def upgrade_fitted(fitted: dict[str, Any]) -> dict[str, Any]:
    """fitted.json in the present format. That of format 1 has no version number."""
    if "format_version" in fitted:
        return fitted
    spec = layouts.spec_of(fitted["layout"], _readings(fitted))
    return {name: value for name, value in fitted.items() if name != "layout"} | {"spec": spec.to_json()}


def _readings(fitted: dict[str, Any]) -> dict[str, str]:
    """How the model reads each input, in the order in which the run's fingerprints took them."""
    kinds = fitted["layout"]["kinds"]
    types = {feature["fitted"]["column"]: feature["type"] for feature in fitted["features"]}
    # Features that came from --init_from are in the earlier table's order. Only seq2seq departs from its own table's.
    order = types if fitted["layout"]["task"] == "seq2seq" else [name for name in kinds if name in types]
    return {name: kinds[name] if types[name] in ("number", "category", "tensor") else types[name] for name in order}
