"""CoNLL-U and CoNLL columns. A row is a sentence, and each cell its tokens or tags with spaces between."""

import re
import statistics
from collections.abc import Iterable, Iterator

from trainer.config.errors import InputError
from trainer.data.readers.sequences import rows
from trainer.data.readers.sequences.rows import Lines
from trainer.data.readers.tables.spelling import spaced
from trainer.data.table import ReadOptions, Table

Fields = tuple[str, ...]  # not a list, which the garbage collector would scan again and again
CONLLU = ("id", "text", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_COMMENT = re.compile(r"-DOCSTART-|# ([\w.]+ ?=|id\b|new(doc|par)\b)|#\thttps?:")
_NO_WORD = re.compile(r"#|\d+[-.]\d+\t")
_QUOTED = re.compile('".*"')


def _fields(line: str) -> Fields:
    line = line.strip(" \t")
    if "\t" not in line:
        return tuple(re.findall("[^ ]+", line))
    return tuple([field.strip(" ") for field in line.split("\t")] if " " in line else line.split("\t"))


def _unquoted(field: str) -> str:
    """R and spreadsheets may quote every field, and then escape a quotation mark with a backslash or another."""
    return re.sub(r'[\\"]"', '"', field[1:-1])


def looks_like_conllu(head: list[str]) -> bool:
    words = [fields for line in head if not line.startswith("#") and (fields := line.split("\t")) != [""]]
    numbered = sum(fields[0] == "1" for fields in words)
    return numbered > 1 and "" in head and all(len(f) == len(CONLLU) and f[0][:1].isdigit() for f in words[:3])


def looks_like_columns(head: list[str], expected: bool, guess: bool) -> bool:
    """Whether these are blocks of single words between blank lines. That takes BIO tags, unless tagging is
    `expected`. With `guess`, several blocks whose lines end in a few repeated tags count too."""
    words = [fields for line in head if not _COMMENT.match(line) and (fields := _fields(line))]
    blocks = len(re.split(r"\n\s*\n", "\n".join(head).strip()))
    if blocks < 2 or sum(" " in fields[0] for fields in words) > len(words) / 4:
        return False
    tags = [fields[-1] for fields in words if len(fields) > 1]
    bio = sum(bool(re.fullmatch(r"O|[BIES]-\S+", tag)) for tag in tags) > 0.9 * len(words)
    alike = sum(len(fields) == len(words[0]) for fields in words) / max(len(words), 1)
    repeated = sum(tag.isupper() for tag in tags) > 0.6 * len(words) and len(set(tags)) < len(words) / 3
    return bio or (expected and alike > 0.6) or (guess and blocks > 3 and alike == 1 and repeated)


def _sentences(lines: list[tuple[str, Fields]], width: int | None = None) -> Iterator[list[Fields]]:
    """With no `width`, the commonest one holds."""
    width = width or statistics.mode([len(fields) for _, fields in lines if fields] or [0])
    sentence: list[Fields] = []
    for place, fields in lines:
        if fields:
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


def _table(source: str, sentences: list[list[Fields]], names: Iterable[str], target: str | None) -> Table:
    if not sentences:
        raise InputError(f"{source} holds no sentences. Check the file.")
    joined = [list(map(spaced, zip(*words, strict=True))) for words in sentences]
    columns = dict(zip(names, map(rows.text_column, zip(*joined, strict=True)), strict=True))
    return rows.table(source, columns, "text", "tagging", target)


def read_conllu(source: str, lines: Lines, options: ReadOptions) -> Table:
    """Skips comments, multiword ranges (1-2) and empty nodes (1.1), none of which is a word."""
    words = [(place, _fields(line)) for place, line in lines if not _NO_WORD.match(line)]
    return _table(source, list(_sentences(words, len(CONLLU))), CONLLU, "upos")


def read_columns(source: str, lines: Lines, options: ReadOptions) -> Table:
    """The token comes first, or second after its number. A line that starts with # may be a token too."""
    tokens = [(place, _fields(line)) for place, line in lines if not _COMMENT.match(line)]
    if all(_QUOTED.fullmatch(field) for _, fields in tokens for field in fields):
        tokens = [(place, tuple(_unquoted(field) for field in fields if field != '""')) for place, fields in tokens]
    sentences = list(_sentences(tokens))
    width = len(sentences[0][0]) if sentences else 0
    numbered = width > 1 and all(word[0] == str(n) for words in sentences for n, word in enumerate(words, 1))
    names = ["text" if position == 1 + numbered else str(position) for position in range(1, width + 1)]
    return _table(source, sentences, names, names[-1] if width > 1 + numbered else None)
