"""Loads the formats that name their own columns: Parquet and JSON Lines."""

import functools
import itertools
import json
from collections.abc import Iterable
from pathlib import Path

import duckdb

from trainer.config.errors import InputError
from trainer.data.readers.files import source_of
from trainer.data.readers.tables import limits
from trainer.data.readers.tables.cells import Cells, file_literal, literal
from trainer.data.readers.tables.parts import Part, name_columns
from trainer.data.readers.tables.text import TextFile, open_text
from trainer.data.spec import FileFormat
from trainer.data.table import ReadOptions


def _as_text(column: str, sql_type: str, lists: bool) -> str:
    if sql_type.endswith("]") and lists:
        return f"to_json({column})::VARCHAR"
    if sql_type == "BLOB":
        return f"coalesce(TRY(decode({column})), {column}::VARCHAR)"
    if sql_type in ("FLOAT", "DOUBLE"):  # whole numbers are floats wherever pandas met a gap
        whole = f"abs({column}) < 1e15 AND {column} = trunc({column})"
        return f"CASE WHEN {whole} THEN {column}::BIGINT::VARCHAR ELSE {column}::VARCHAR END"
    return f"{column}::VARCHAR"


def _reads_lists(name: str, options: ReadOptions) -> bool:
    """False where training took the column for plain strings, which a list then only spells."""
    trained = options.column(name)
    return trained.kind not in ("text", "category") or trained.format.tokens or options.aligned


def _listed(files: Iterable[Path]) -> str:
    return f"[{', '.join(map(file_literal, files))}]"


def load_parquet(cells: Cells, paths: Iterable[Path], options: ReadOptions) -> None:
    """Neighbouring shards that have one schema are loaded together."""
    paths = list(paths)
    try:
        cells.fetch("SET TimeZone = 'UTC'")
        shards = cells.fetch(
            f"""SELECT [(it.name, it.duckdb_type, it.num_children) FOR it IN parquet_schema]::VARCHAR,
            parquet_file_metadata[1].num_rows FROM parquet_full_metadata({_listed(paths)})"""
        )
        for _, group in itertools.groupby(zip(paths, shards, strict=True), lambda shard: shard[1][0]):
            _load_alike(cells, {path: count for path, (_, count) in group}, options)
    except duckdb.OutOfMemoryException:
        raise
    except duckdb.Error as error:
        raise InputError(f"{source_of(paths)} is not a valid Parquet file: {str(error).splitlines()[0]}") from error


def _load_alike(cells: Cells, counts: dict[Path, int], options: ReadOptions) -> None:
    paths, files = list(counts), f"read_parquet({_listed(counts)}, hive_partitioning = false)"
    schema = [row[:2] for row in cells.fetch(f"DESCRIBE FROM {files}")]
    kept = [index for index, (name, _) in enumerate(schema) if not name.startswith("__index_level_")]
    names = name_columns(paths[0], [schema[index][0] for index in kept], options)
    types = {name: (f"#{index + 1}", schema[index][1]) for name, index in zip(names, kept, strict=True)}
    columns = ", ".join(_as_text(*types[name], _reads_lists(name, options)) for name in names)
    strings = {name for name in names if types[name][1] == "VARCHAR"}
    parts = [Part(path, names, functools.partial(_row, path), strings=strings) for path in paths]
    cells.append(f"SELECT {columns} FROM {files}", parts, list(counts.values()))


def _row(path: Path, row: int) -> str:
    return f"{path}, row {row + 1}"


def load_json(cells: Cells, paths: Iterable[Path], options: ReadOptions) -> None:
    """One object per line, or one array of objects. Neighbouring shards of one form are loaded together."""
    texts = (open_text(path, options) for path in paths)
    for is_array, group in itertools.groupby(texts, lambda text: text.head().lstrip().startswith("[")):
        _load_objects(cells, list(group), is_array, options)


def _load_objects(cells: Cells, texts: list[TextFile], is_array: bool, options: ReadOptions) -> None:
    def pieces(text: TextFile) -> Iterable[tuple[int, str]]:
        lines = ((number, line) for number, line in enumerate(text.lines(), 1) if line.strip())
        return [(1, "".join(text.blocks()))] if is_array else lines

    def place(text: TextFile, row: int) -> str:
        if is_array:
            return f"{text.path}, record {row + 1}"
        return f"{text.path}, line {next(itertools.islice(pieces(text), row, None))[0]}"

    files = _listed(text.as_file(cells.scratch_file()) for text in texts)
    objects = f"""read_json_objects({files}, hive_partitioning = false,
        format = '{"array" if is_array else "newline_delimited"}', maximum_object_size = {limits.LINE_BYTES})"""
    try:
        shapes = cells.fetch(
            f"""SELECT file_index, json_keys(json), json_type(json), count(*), min(row) - 1 AS first
            FROM (SELECT file_index, json, row_number() OVER () AS row FROM {objects}) GROUP BY ALL ORDER BY first"""
        )
    except duckdb.InvalidInputException as error:
        faults = (f"{text.path}{fault}" for text in texts for piece in pieces(text) if (fault := _fault(*piece)))
        where = next(faults, f"{source_of([text.path for text in texts])}: this is not valid JSON")
        raise InputError(f"{where}. Write one object per line, or one array of objects.") from error
    counts = [0] * len(texts)
    for index, _, kind, count, row in shapes:
        if kind != "OBJECT":
            raise InputError(
                f'{place(texts[index], row - sum(counts[:index]))}: expected an object, such as {{"a": 1}}.'
            )
        counts[index] += count
    keys = list(dict.fromkeys(key for _, shape, *_ in shapes for key in shape))
    names = name_columns(texts[0].path, keys, options)
    pointers = ", ".join(literal("/" + key.replace("~", "~0").replace("/", "~1")) for key in keys)
    columns = ", ".join(f"found[{index}]" for index in range(1, len(keys) + 1))
    query = f"SELECT {columns} FROM (SELECT json_extract_string(json, [{pointers}]) AS found FROM {objects})"
    file = FileFormat(encoding=texts[0].encoding)
    cells.append(query, [Part(it.path, names, functools.partial(place, it), file, sparse=True) for it in texts], counts)


def _fault(first_line: int, piece: str) -> str | None:
    """Where and why a piece of the file is not JSON, if it is not."""
    try:
        json.loads(piece.rstrip())
    except json.JSONDecodeError as error:
        near = piece[max(error.pos - error.colno + 1, error.pos - 30) : error.pos + 30].partition("\n")[0].strip()
        return f", line {first_line + error.lineno - 1}: this is not valid JSON, at {near!r}"
    except (ValueError, RecursionError):
        return f", line {first_line}: this is not valid JSON"
    return None
