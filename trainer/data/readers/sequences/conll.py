"""CoNLL-U and CoNLL columns. A row is a sentence, and each cell its tokens or tags with spaces between."""

import re
from collections.abc import Iterable, Iterator

from trainer.config.errors import InputError
from trainer.data.readers.sequences import rows
from trainer.data.table import ReadOptions, Table

CONLLU = ("id", "text", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
Lines = Iterable[tuple[str, str]]


def _fields(line: str) -> list[str]:
    line = line.strip(" \t")
    return [field.strip(" ") for field in line.split("\t")] if "\t" in line else re.findall("[^ ]+", line)


def looks_like_conllu(head: list[str]) -> bool:
    words = [fields for line in head if not line.startswith("#") and (fields := line.split("\t")) != [""]]
    numbered = sum(fields[0] == "1" for fields in words)
    return numbered > 1 and "" in head and all(len(f) == len(CONLLU) and f[0][:1].isdigit() for f in words[:3])


def looks_like_columns(head: list[str], expected: bool) -> bool:
    """Blocks between blank lines, and either BIO tags or the user's word that this is tagging."""
    words = [fields for line in head if (fields := _fields(line))]
    if not words or all(map(_fields, "\n".join(head).strip().split("\n"))):
        return False
    bio = sum(bool(re.fullmatch(r"O|[BIES]-\S+", fields[-1])) and len(fields) > 1 for fields in words)
    alike = sum(len(fields) == len(words[0]) for fields in words)
    return bio > 0.9 * len(words) or (expected and alike > 0.6 * len(words))


def _sentences(lines: Iterable[tuple[str, list[str]]], width: int | None) -> Iterator[list[list[str]]]:
    sentence: list[list[str]] = []
    for place, fields in lines:
        if fields:
            width = width or len(fields)
            if len(fields) != width or "" in fields:
                raise InputError(
                    f"{place} has {len(fields) - fields.count('')} columns, where each token needs {width}. "
                    "Give every token its tags."
                )
            sentence.append(fields)
        elif sentence:
            yield sentence
            sentence = []
    if sentence:
        yield sentence


def _table(source: str, sentences: list[list[list[str]]], names: Iterable[str], target: str | None) -> Table:
    if not sentences:
        raise InputError(f"{source} holds no sentences. Check the file.")
    # A space inside a token becomes a no-break space, which no tokenizer of tags splits at.
    joined = [
        ["\t".join(cells).replace(" ", "\xa0").replace("\t", " ") for cells in zip(*s, strict=True)] for s in sentences
    ]
    columns = dict(zip(names, map(rows.text_column, zip(*joined, strict=True)), strict=True))
    made = rows.table(source, {"text": columns["text"]} | columns, "tagging", target)
    return Table(source, columns, made.layout)  # in the file's order, for --target=N


def read_conllu(source: str, lines: Lines, options: ReadOptions) -> Table:
    """Skips comments, multiword ranges (1-2) and empty nodes (1.1), none of which is a word."""
    words = ((place, _fields(line)) for place, line in lines if not re.match(r"#|\d+[-.]\d+\t", line))
    return _table(source, list(_sentences(words, len(CONLLU))), CONLLU, "upos")


def read_columns(source: str, lines: Lines, options: ReadOptions) -> Table:
    """The token comes first. A line that starts with # is a token too."""
    words = ((place, _fields(line)) for place, line in lines if not line.startswith("-DOCSTART-"))
    sentences = list(_sentences(words, None))
    names = ["text", *map(str, range(2, len(sentences[0][0]) + 1))] if sentences else []
    return _table(source, sentences, names, names[-1] if len(names) > 1 else None)
