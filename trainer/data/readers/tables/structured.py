"""Loads the formats that name their own columns: Parquet and JSON Lines."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path

import duckdb

from trainer.config.errors import InputError
from trainer.data.readers.tables import limits
from trainer.data.readers.tables.cells import Cells, file_literal, literal
from trainer.data.readers.tables.parts import Part, name_columns
from trainer.data.readers.tables.text import TextFile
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
    return trained.kind not in ("text", "category") or trained.format.tokens or options.known_task == "tagging"


def load_parquet(cells: Cells, path: Path, options: ReadOptions) -> Part:
    file = f"read_parquet({file_literal(path)}, hive_partitioning = false)"
    try:
        schema = [row[:2] for row in cells.fetch(f"DESCRIBE FROM {file}")]
        kept = [index for index, (name, _) in enumerate(schema) if not name.startswith("__index_level_")]
        names, unnamed = name_columns(path, [schema[index][0] for index in kept], options)
        types = {name: (f"#{index + 1}", schema[index][1]) for name, index in zip(names, kept, strict=True)}
        columns = ", ".join(_as_text(*types[name], _reads_lists(name, options)) for name in names)
        cells.strings |= {name for name in names if types[name][1] == "VARCHAR"}
        cells.fetch("SET TimeZone = 'UTC'")
        rows = cells.append(names, f"SELECT {columns} FROM {file}", lambda row: f"{path}, row {row + 1}")
    except duckdb.OutOfMemoryException:
        raise
    except duckdb.Error as error:
        raise InputError(f"{path} is not a sound Parquet file: {str(error).splitlines()[0]}") from error
    return Part(path, names, unnamed, rows)


def load_json(cells: Cells, text: TextFile, options: ReadOptions) -> Part:
    """One object per line, or one array of objects."""
    path, file = text.path, text.as_file(cells.scratch_file())
    is_array = text.start.lstrip().startswith("[")

    def lines() -> Iterator[tuple[int, str]]:
        with file.open(encoding="utf-8") as stream:
            yield from ((number, line) for number, line in enumerate(stream, 1) if line.strip())

    def place(row: int) -> str:
        if is_array:
            return f"{path}, record {row + 1}"
        return f"{path}, line {next(itertools.islice(lines(), row, None))[0]}"

    form = "array" if is_array else "newline_delimited"
    objects = f"""read_json_objects({file_literal(file)}, hive_partitioning = false,
        format = '{form}', maximum_object_size = {limits.LINE_BYTES})"""
    try:
        shapes = cells.fetch(
            f"""SELECT json_keys(json), json_type(json), min(row) - 1 AS first
            FROM (SELECT json, row_number() OVER () AS row FROM {objects}) GROUP BY ALL ORDER BY first"""
        )
    except duckdb.InvalidInputException as error:
        pieces = [(1, file.read_text("utf-8"))] if is_array else lines()
        where = next(filter(None, itertools.starmap(_fault, pieces)), ": this is not valid JSON")
        raise InputError(f"{path}{where}. Write one object per line, or one array of objects.") from error
    for _, kind, row in shapes:
        if kind != "OBJECT":
            raise InputError(f'{place(row)}: expected an object, such as {{"name": "value"}}.')
    keys = list(dict.fromkeys(key for shape, _, _ in shapes for key in shape))
    names, unnamed = name_columns(path, keys, options)
    pointers = ", ".join(literal("/" + key.replace("~", "~0").replace("/", "~1")) for key in keys)
    columns = ", ".join(f"found[{index}]" for index in range(1, len(keys) + 1))
    query = f"SELECT {columns} FROM (SELECT json_extract_string(json, [{pointers}]) AS found FROM {objects})"
    return Part(
        path, names, unnamed, cells.append(names, query, place), FileFormat(encoding=text.encoding), sparse=True
    )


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
