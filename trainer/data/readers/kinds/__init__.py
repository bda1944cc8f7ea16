"""Gives each column of a table its kind: the one that training settled or the user named, or else an inferred one."""

import functools
import importlib
from collections.abc import Collection, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol, cast

import numpy as np

from trainer import terminal
from trainer.config.column_types import COLUMN_TYPES
from trainer.config.errors import InputError, suggest
from trainer.data.readers.kinds.raw import Context, RawColumn
from trainer.data.readers.tables.spelling import parse_list
from trainer.data.spec import FileFormat
from trainer.data.storage import stored
from trainer.data.table import Column, ReadOptions, Table, find_name, find_names

_MANY_CELLS = 2_000_000


class Parser(Protocol):
    """The module of one kind."""

    def parse(self, raw: RawColumn, context: Context) -> Column:
        """Reads a column that is known to have this kind."""

    def infer(self, raw: RawColumn, context: Context) -> Column | None:
        """Reads the column if its cells show this kind."""


@functools.cache
def _parser(kind: str) -> Parser:
    return cast(Parser, importlib.import_module(f"{__name__}.{COLUMN_TYPES[kind]}"))


def with_names(source: str, names: Collection[str], options: ReadOptions) -> ReadOptions:
    """The options, with --column_types by name where it gave a position."""
    if options.spec or not options.column_types:
        return options
    found = {name: find_name(name, names) for name in options.column_types}
    if unknown := [name for name in found if not found[name]]:
        raise InputError(f"--column_types: {source} has no column {unknown[0]!r}. {suggest(unknown[0], names)}")
    return replace(options, column_types={str(found[name]): kind for name, kind in options.column_types.items()})


def type_table(
    source: str, raws: Sequence[RawColumn], rows: int, options: ReadOptions, file: FileFormat, folder: Path = Path()
) -> Table:
    """`options` have been through `with_names`. Relative paths in cells lead from `folder`."""
    names = [raw.name for raw in raws]
    targets, ignored = _targets(names, options), {find_name(name, names) for name in options.ignore_columns}
    if not (options.task or options.spec) and _holds_tags(raws, targets):
        options, file = replace(options, task="tagging"), replace(file, task="tagging")
    context = Context(source, options, file.delimiter, folder, targets)
    echoed = {find_name(name, names) for name in options.echoed}
    columns, large = {}, rows * len(raws) > _MANY_CELLS
    with terminal.progress("reading", len(raws)) if large else nullcontext(lambda *_: None) as update:
        for done, raw in enumerate(raws):
            update(done, "columns")
            columns[raw.name] = _column(raw, context, raw.name in ignored)
            if raw.name in echoed:
                cells = raw.strings(str)
                columns[raw.name] = replace(columns[raw.name], spelt=np.append(cells.levels, "")[cells.codes])
            vars(raw).pop("distinct", None)  # a large table's codes would add up
    for check in context.checks:
        check()
    return Table(source, columns, file)


def _targets(names: list[str], options: ReadOptions) -> frozenset[str]:
    if options.spec:
        return frozenset(options.spec.named("target"))
    return frozenset(find_names(options.target or "", names) or ())


def _holds_tags(raws: Sequence[RawColumn], targets: Collection[str]) -> bool:
    """Whether the target holds lists that are as long as another column's lists of words, in every row."""

    def lengths(raw: RawColumn) -> list[int]:
        by_level = [len(parse_list(level) or ()) for level in raw.distinct.levels]
        return [by_level[code] if code >= 0 else 0 for code in raw.distinct.codes.tolist()]

    lists = [(raw, items) for raw in raws if targets and (items := parse_list(next(iter(raw.sample), "")))]
    words = [raw for raw, items in lists if raw.name not in targets and isinstance(items[0], str)]
    return any(lengths(tags) == lengths(raw) for tags, _ in lists if tags.name in targets for raw in words)


def _column(raw: RawColumn, context: Context, ignored: bool) -> Column:
    options, trained = context.options, context.options.column(raw.name)
    if kind := trained.kind or (not options.spec and options.column_types.get(raw.name)):
        if kind not in COLUMN_TYPES:
            raise InputError(f"{context.source}: column {raw.name!r} holds single values, not {kind}s as in training.")
        return _parser(kind).parse(raw, context)
    if not (options.spec or ignored):
        return _inferred(raw, context)
    # The model does not read this column, so it is never refused. Predictions may repeat it as it is spelt.
    if trained.role != "identifier" and not options.keep_gaps:
        with suppress(InputError):
            return _inferred(raw, replace(context, unused=True, styles=set(), checks=[]))
    return stored("text", raw.distinct.codes, raw.distinct.levels)


def _inferred(raw: RawColumn, context: Context) -> Column:
    if raw.declared == "category":
        return (context.options.task and _parser("labels").infer(raw, context)) or _parser("category").parse(
            raw, context
        )
    return next(filter(None, (_parser(kind).infer(raw, context) for kind in COLUMN_TYPES)))
