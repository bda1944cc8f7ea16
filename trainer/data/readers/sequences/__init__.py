"""Reads text files that are not tables: CoNLL, bracketed trees, fastText's labelled lines and plain text.

Each becomes a table all the same, with a row per sentence, tree or line. Its `file` names the task
and the input that the format implies.
"""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from trainer.config.errors import InputError
from trainer.data.readers import files, tables
from trainer.data.readers.sequences import conll, fasttext, plain, trees
from trainer.data.readers.sequences.rows import Lines
from trainer.data.readers.tables.text import TextFile, open_text
from trainer.data.table import ReadOptions, Table

FORMATS: dict[str, Callable[[str, Lines, ReadOptions], Table]] = {
    "conllu": conll.read_conllu,
    "conll": conll.read_columns,
    "trees": trees.read,
    "fasttext": fasttext.read,
    "plain": plain.read_running,
    "lines": plain.read_lines,
}


def format_of(path: Path, options: ReadOptions) -> str | None:
    """None for a table."""
    suffix, spec = files.suffix_of(path), options.spec
    if suffix in (*tables.SUFFIXES, ".json", ".zip") or options.delimiter:
        return None
    try:
        head = open_text(path, options).head().splitlines()[:300]
    except InputError:  # which the reader of tables reports, if the file is data
        return None
    head = head[:-1] if len(head) > 20 else head
    task, one_text = options.known_task, spec and spec.one_text
    if suffix == ".conllu" or conll.looks_like_conllu(head):
        return "conllu"
    if fasttext.looks_like(head) and not options.causal:
        return "fasttext"
    if trees.looks_like(head) and not options.causal and (not spec or spec.file.trees):
        return "trees"
    # In a .txt file to predict from, lines of words may well be sentences, however alike in length.
    expected = options.aligned and not (one_text and suffix == ".txt" and " " in "".join(head).strip())
    if suffix in (".conll", ".iob", ".bio") or conll.looks_like_columns(head, expected, guess=not (task or spec)):
        return "conll"
    if suffix == ".tsv" or plain.has_columns(head, one_text or options.target, spec):
        return None
    if spec:
        return "lines" if one_text else "plain" if spec.file.running else None
    if options.causal:
        return "plain" if options.target in (None, "text") else None
    return "plain" if suffix in (".txt", ".md") and not (task or options.target) and plain.looks_like(head) else None


def read(name: str, paths: Sequence[Path], options: ReadOptions) -> Table:
    texts = [open_text(path, options) for path in paths]
    table = FORMATS[name](files.source_of(paths), _lines(texts), options)
    return replace(table, file=replace(table.file, encoding=texts[0].encoding))


def _lines(texts: Sequence[TextFile]) -> Lines:
    for position, text in enumerate(texts):
        name = str(text.path)
        if position:
            yield name, ""
        for number, line in enumerate(text.lines(), 1):
            yield f"{name}, line {number}", unicodedata.normalize("NFC", line.removesuffix("\n"))
