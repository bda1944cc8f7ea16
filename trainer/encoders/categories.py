"""Categories and booleans: one-hot where a column has few levels, else embedded."""

import functools
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from trainer.config.ensembles import VARIANTS, Variant, folds_of, members_of, variants_of
from trainer.config.errors import some
from trainer.config.settings import Config
from trainer.data.labels import PADDED_NUMBER, loose_spelling, unique_positions
from trainer.data.readers.tables.spelling import TRUTHS
from trainer.data.splits import Split
from trainer.data.table import Array, Table, count_codes
from trainer.data.tokens import lookup_table
from trainer.encoders.base import Encoder, Raw, Widening, in_chunks
from trainer.models.assembly import Encoded

log = logging.getLogger(__name__)

MOST_ONE_HOT = 128  # a column with more levels is embedded
EMBEDDING_WIDTH, MEMBER_EMBEDDING_WIDTH = 16, 8


@dataclass(frozen=True)
class Category:
    """One column. A level's id is its position from 1. A missing value, an unseen level and a rare one are all 0."""

    column: str
    levels: list[str]
    boolean: bool
    rare: float = 0.0  # the share of training rows whose level was too rare to keep
    loose: bool = False  # whether an unseen spelling is the only level that differs in case or leading zeros
    gap: str = ""  # the level that a missing value stands for
    counts: Sequence[int] = ()  # of the training rows with each id; a run of 0.1.0 has none

    @classmethod
    def fit(cls, train: Split, column: str) -> Self:
        source = train.table.columns[column]
        assert source.levels is not None
        counts = count_codes(train.values(column), len(source.levels))
        if source.kind == "boolean":
            boolean = cls(column, ["false", "true"], True)
            by_id = np.bincount(boolean.ids_by_code(train.table), [*counts, len(train) - counts.sum()], 3)
            return replace(boolean, counts=by_id.astype(int).tolist())
        least = 1 if np.count_nonzero(counts) <= MOST_ONE_HOT else 2
        rare = float(counts[counts < least].sum() / len(train))
        levels = source.levels[counts >= least].tolist()
        # pandas reads these levels as missing. If training had no gaps, a gap can only be such a cell.
        gaps = [level for level in ("None", "NA") if level in levels and counts.sum() == len(train)]
        kept = counts[counts >= least].tolist()
        return cls(
            column, levels, False, rare, True, gaps[0] if len(gaps) == 1 else "", [len(train) - sum(kept), *kept]
        )

    @functools.cached_property
    def ids(self) -> dict[str, int]:
        """By spelling; for a boolean, in lower case."""
        if self.boolean:
            return {spelling: 1 + value for spelling, value in TRUTHS.items()}
        ids = {level: position for position, level in enumerate(["", *self.levels])}
        return (
            {f"{level}.0": ids[level] for level in self.levels if level.lstrip("-").isdecimal()}
            | ids
            | {"": ids[self.gap]}
        )

    @functools.cached_property
    def loose_ids(self) -> dict[str, int]:
        """By loose spelling."""
        return unique_positions(["", *self.levels], loose_spelling) if self.loose else {}

    def ids_by_code(self, table: Table) -> Array:
        """The id of each of the table's levels, and last that of a missing value, which its code of -1 picks."""
        levels = table.columns[self.column].levels
        assert levels is not None
        spellings = map(str.lower, levels.tolist()) if self.boolean else levels.tolist()
        ids = (self.ids.get(spelling) or self.loose_ids.get(loose_spelling(spelling), 0) for spelling in spellings)
        return np.array([*ids, self.ids.get("", 0)], np.int32)

    def addition(self, train: Split) -> Self:
        """The levels that a new fit would keep and that this one lacks."""
        fresh, levels = self.fit(train, self.column), train.table.columns[self.column].levels
        assert levels is not None
        unknown = set(levels[self.ids_by_code(train.table)[:-1] == 0].tolist())
        added = [level for level in fresh.levels if level in unknown]
        return replace(fresh, levels=added, boolean=False, loose=self.loose, gap="", counts=())

    def merged(self, addition: Self) -> Self:
        return replace(self, levels=self.levels + addition.levels, rare=max(self.rare, addition.rare))

    def distribution(self) -> tuple[Array, Array]:
        """The levels with their counts, the commonest first. Where those are not known, all count alike."""
        counts = np.array(self.counts or [not self.levels, *[1] * len(self.levels)])
        order = np.argsort(-counts, kind="stable")
        return np.array(["", *self.levels], object)[order], counts[order]

    def invent(self, random: np.random.Generator, rows: int) -> Array:
        spellings = list(self.ids) if self.boolean else [*self.levels, *map(str.upper, self.levels[:3]), "never seen"]
        return random.choice(np.array([*spellings, ""], object), rows)

    def warn_of_unknown(self, table: Table) -> None:
        """If training dropped rare levels, some are always new, so it then warns only of many more than expected."""
        column, unknown = table.columns[self.column], self.ids_by_code(table)[:-1] == 0
        if column.levels is None or not unknown.any():
            return
        rows = count_codes(column.values, len(unknown))[unknown].sum()
        if rows > (0 if self.rare == 0 else (1 + self.rare) / 2 * len(table)):
            names = some(map(repr, column.levels[unknown].tolist()), 5)
            log.warning(
                "%s: %r has values that training saw rarely or never in %d of %d rows, taken as missing: %s",
                table.source, self.column, rows, len(table), names,
            )  # fmt: skip


@dataclass(frozen=True)
class Categories(Encoder):
    categories: list[Category]
    input_name, dtype = "categories", "string"

    @classmethod
    def fit(cls, train: Split, columns: list[str], config: Config, inputs: int) -> Self:
        return cls(columns, [Category.fit(train, name) for name in columns])

    def addition(self, train: Split, config: Config, inputs: int) -> Self | None:
        added = [new for category in self.categories if (new := category.addition(train)).levels]
        return type(self)([category.column for category in added], added) if added else None

    def merged(self, addition: Self) -> Self:
        added = {category.column: category for category in addition.categories}
        return replace(
            self, categories=[c.merged(added[c.column]) if c.column in added else c for c in self.categories]
        )

    def contents(self) -> str:
        return some((f"{len(c.levels):,} level{'s' * (len(c.levels) > 1)} of {c.column}" for c in self.categories), 10)

    @functools.cached_property
    def resources(self) -> list[Any]:
        """One table for all columns. A key is POSITION:SPELLING, or POSITION~SPELLING for a loose spelling."""
        ids = {f"{n}:{spelling}": i for n, it in enumerate(self.categories) for spelling, i in it.ids.items()}
        ids |= {f"{n}~{spelling}": i for n, it in enumerate(self.categories) for spelling, i in it.loose_ids.items()}
        with tf.init_scope():
            return [lookup_table(list(ids), list(ids.values()), 0)]

    def check(self, table: Table, new: bool) -> None:
        super().check(table, new)
        for category in self.categories if new else ():
            category.warn_of_unknown(table)

    def encode(self, raw: Raw) -> tf.Tensor:
        cells = tf.stack([raw[name] for name in self.columns], 1)
        cells = tf.where([category.boolean for category in self.categories], tf.strings.lower(cells), cells)
        positions = tf.broadcast_to([str(n) for n in range(len(self.columns))], tf.shape(cells))
        loose = tf.strings.regex_replace(tf.strings.lower(cells, "utf-8"), f"^{PADDED_NUMBER}$", r"\1")
        exact = self.resources[0].lookup(tf.strings.join([positions, cells], ":"))
        return tf.where(exact > 0, exact, self.resources[0].lookup(tf.strings.join([positions, loose], "~")))

    def encode_table(self, table: Table) -> Array:
        ids = {category.column: category.ids_by_code(table) for category in self.categories}
        return in_chunks(
            table, self.columns, lambda codes: np.stack([ids[name][codes[name]] for name in self.columns], 1)
        )

    def build(self, config: Config, name: str) -> Encoded:
        ids = keras.Input([len(self.categories)], dtype="int32", name=name)
        name = name.replace(self.input_name, "levels")
        if config.ensemble > 1:
            return Encoded(ids, ids, views=_views(self.categories, ids, config.ensemble, name))
        return Encoded(ids, Levels(self.categories, name)(ids))

    def invent(self, random: np.random.Generator, rows: int) -> dict[str, Array]:
        return {category.column: category.invent(random, rows) for category in self.categories}

    def typical(self) -> dict[str, tuple[Array, Array]]:
        return {category.column: category.distribution() for category in self.categories}

    def to_json(self) -> dict[str, Any]:
        categories = [{field.name: getattr(c, field.name) for field in fields(c)} for c in self.categories]
        return {"columns": self.columns, "categories": categories}

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        return cls(values["columns"], [Category(**category) for category in values["categories"]])


class Levels(Widening):
    """One-hot for the columns with few levels, and one embedding table for the others, unless their `width` is 0."""

    def __init__(self, categories: Sequence[Category], name: str, width: int = EMBEDDING_WIDTH) -> None:
        sizes = np.array([len(category.levels) + 1 for category in categories], np.int32)
        few = sizes <= MOST_ONE_HOT + 1
        self._sources = np.repeat(np.flatnonzero(few), sizes[few]).astype(np.int32)
        self._ids = np.array([level for size in sizes[few] for level in range(size)], np.int32)
        self._embedded = np.flatnonzero(~few & (width > 0)).astype(np.int32)
        self._width = width
        self._offsets = np.cumsum([0, *sizes[~few]], dtype=np.int32)
        super().__init__([len(self._ids) + width * len(self._embedded)], name)

    def build(self, shape: Any) -> None:
        if len(self._embedded):
            start = keras.initializers.RandomNormal(stddev=0.01)
            size = (int(self._offsets[-1]), self._width)
            self.embeddings = self.add_weight(size, start, name="embeddings", autocast=False)

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        parts = []
        if len(self._ids):
            parts.append(tf.cast(tf.gather(ids, self._sources, axis=1) == self._ids, tf.float32))
        if len(self._embedded):
            vectors = tf.gather(self.embeddings.value, tf.gather(ids, self._embedded, axis=1) + self._offsets[:-1])
            parts.append(tf.reshape(vectors, [-1, self._width * len(self._embedded)]))
        return tf.concat(parts, 1)


class FoldEmbeddings(keras.Layer):
    """For each variant of an ensemble, [batch, members, width]. Members share an embedding only if they leave out
    the same fold, since a rare level's vector remembers the targets of its rows."""

    def __init__(self, sizes: Mapping[int, int], size: int, name: str) -> None:
        """`sizes` has the number of ids of each column to embed, by its position."""
        super().__init__(name=name, autocast=False)
        self._columns, self._offsets = np.array(list(sizes), np.int32), np.cumsum([0, *sizes.values()], dtype=np.int32)
        self._folds, members = folds_of(size), members_of(size)
        self._folds_by_variant = [[it.fold for it in members if VARIANTS[it.variant] == v] for v in variants_of(size)]
        self._width = MEMBER_EMBEDDING_WIDTH * len(sizes)

    def build(self, shape: Any) -> None:
        start, size = keras.initializers.RandomNormal(stddev=0.01), (self._folds, MEMBER_EMBEDDING_WIDTH)
        self.embeddings = self.add_weight((int(self._offsets[-1]), *size), start, name="embeddings", autocast=False)

    def compute_output_spec(self, ids: Any) -> Any:
        return [keras.KerasTensor((None, len(folds), self._width), "float32") for folds in self._folds_by_variant]

    def call(self, ids: tf.Tensor) -> list[tf.Tensor]:
        vectors = tf.gather(self.embeddings.value, tf.gather(ids, self._columns, axis=1) + self._offsets[:-1])
        by_fold = tf.reshape(tf.transpose(vectors, [0, 2, 1, 3]), [-1, self._folds, self._width])
        return [tf.gather(by_fold, folds, axis=1) for folds in self._folds_by_variant]


def _views(categories: Sequence[Category], ids: Any, size: int, name: str) -> dict[Variant, list[Any]]:
    """What each variant of an ensemble gets."""
    many = {position: len(it.levels) + 1 for position, it in enumerate(categories) if len(it.levels) > MOST_ONE_HOT}
    shared = [Levels(categories, f"{name}_one_hot", width=0)(ids)] if len(many) < len(categories) else []
    if not many:
        return dict.fromkeys(variants_of(size), shared)
    embedded = FoldEmbeddings(many, size, name)(ids)
    return {variant: [*shared, own] for variant, own in zip(variants_of(size), embedded, strict=True)}
