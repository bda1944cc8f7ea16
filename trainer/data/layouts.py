"""Upgrades the `layout` that version 1 of run folders and of converted data holds in place of a spec."""

from collections.abc import Mapping
from typing import Any

from trainer.data.spec import CellFormat, ColumnSpec, FileFormat, Role, TableSpec


def spec_of(layout: Mapping[str, Any], encoders: Mapping[str, str] | None = None) -> TableSpec:
    """`encoders` says how a model reads each of its inputs."""
    encoders = dict(encoders or {})
    roles: dict[str | None, Role] = dict.fromkeys(encoders, "input")
    roles |= dict.fromkeys(layout.get("verbatim", ()), "identifier")
    roles[layout.get("target")] = "target"
    columns = {
        name: ColumnSpec(
            kind,
            roles.get(name, "unused"),
            _cell_format(layout, name),
            tuple(layout.get("shapes", {}).get(name, ())),
            tuple(layout.get("ranges", {}).get(name, ())) or None,
        )
        for name, kind in layout["kinds"].items()
    }
    [lone_input] = layout.get("inputs", [None])
    file = FileFormat(
        **{name: layout.get(name) for name in ("header", "delimiter", "encoding", "sheet")},
        names=tuple(layout.get("names", ())),
        task=layout.get("task") if lone_input else None,
        input=lone_input,
        target=layout.get("usual_target"),
        trees=lone_input == "tree",
        documents=False,
        running=layout.get("running", False),
    )
    return TableSpec(columns, file, layout.get("task"), encoders)


def _cell_format(layout: Mapping[str, Any], name: str) -> CellFormat:
    notes = layout.get("notes", {}).get(name, {})
    return CellFormat(
        decimal=notes.get("decimal") or layout.get("decimal"),
        date_order=notes.get("date_order") or layout.get("date_order"),
        true=notes.get("true"),
        false=notes.get("false"),
        keep_na=notes.get("keep_na", False),
        keep_zeros=notes.get("verbatim", False),
    )
