"""What training settled about each column. It is stored with the run, and every later file is read by it."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Self

from trainer.config.encoders import ENCODERS

Kind = str  # a key of `COLUMN_TYPES`, or "array"
# An `identifier` only names its row. `weight`, `group`, `time` and `split` serve training, and are no inputs.
Role = Literal["input", "target", "weight", "group", "time", "split", "identifier", "unused"]
REPEATED: tuple[Role, ...] = ("identifier", "group", "time")  # beside predictions


@dataclass(frozen=True)
class CellFormat:
    """How a column's cells are spelt. None where the training file did not show it."""

    decimal: str | None = None  # "point" or "comma"
    date_order: str | None = None  # "dmy" or "mdy"
    true: str | None = None  # the spelling that booleans are given
    false: str | None = None
    keep_na: bool = False  # whether NA is a level, and not a missing value
    keep_zeros: bool = False  # whether 250 and 250.0 are different levels
    unit: str | None = None  # of numbers: a currency, a percent sign or a word such as kg
    last_year: int = 2068  # the latest year that two digits stand for
    tokens: bool = False  # whether a list is a text, of its items with spaces between them
    separator: str | None = None  # what joins the labels of a set
    black_level: int = 0  # the values in a 16-bit image that become 0 and 255
    white_level: int = 65535
    background: int = 255  # the grey behind what is transparent in an image


@dataclass(frozen=True)
class ColumnSpec:
    kind: Kind | None  # None where nothing uses the column, so that no file is refused for its cells
    role: Role = "unused"
    format: CellFormat = field(default_factory=CellFormat)
    shape: tuple[int, ...] = ()  # of one image or array
    range: tuple[float, float] | None = None  # of an array's values
    extent: tuple[float, ...] = ()  # of a numeric target: an `Extent`, which tells the marks that stand for gaps


@dataclass(frozen=True)
class FileFormat:
    """How a file is laid out, and what its format implies."""

    header: bool | None = None
    names: tuple[str, ...] = ()  # of the file's columns in order, the empty ones included
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    task: str | None = None  # CoNLL implies tagging, for example
    input: str | None = None  # the only column that is an input in this format
    target: str | None = None  # the column that is the target unless the user names another
    trees: bool = False  # whether the input holds bracketed trees
    running: bool = False  # whether the rows are consecutive pieces of one text
    documents: bool = False  # whether each row is a text file


@dataclass(frozen=True)
class Splitter:
    """How the training table is divided. With the seed and the shares, it gives the same rows every time."""

    kind: Literal["random", "group", "time"] = "random"
    group: str | None = None  # rows with one value of this column stay together
    time: tuple[str, ...] = ()  # a date or step number, or the parts of a date from the year down
    copies: tuple[str, ...] = ()  # rows that are equal in these columns stay together
    copy_count: int = 0  # the rows that repeat an earlier one
    unlabelled: tuple[str, ...] = ()  # the given splits that hold a placeholder for the target
    reason: str = "as when the run began"


@dataclass(frozen=True)
class TableSpec:
    columns: dict[str, ColumnSpec]
    file: FileFormat = field(default_factory=FileFormat)
    task: str | None = None
    # Each input's entry in ENCODERS, in the model's order.
    encoders: dict[str, str] = field(default_factory=dict)
    splitter: Splitter = field(default_factory=Splitter)
    tasks: dict[str, str] = field(default_factory=dict)  # each target's own, where there are several
    # Whether the run's own data is read as it lies: with a folder's copies, scratch folders and old Delta files, with
    # gaps in merged cells, and with rows that stray quotes join. A run that began so needs those rows to resume.
    unrepaired: bool = False
    plain_loss: bool = False  # whether no loss is chosen from the data, so that all trials of a sweep share theirs
    clock: dict[str, Any] = field(default_factory=dict)  # of a forecast: the fields of its `Clock`

    @property
    def target(self) -> str | None:
        return next(iter(self.named("target")), None)

    @property
    def one_text(self) -> str | None:
        """The input, if it is one text and no target is wanted. A .txt file then holds a text per line."""
        typed = [name for name, column in self.columns.items() if column.kind]
        is_text = typed == self.named("input") == list(self.encoders) and len(typed) == 1
        entry = ENCODERS[self.encoders[typed[0]]] if is_text else None
        return typed[0] if entry and (entry.text or entry.pretrained == "text") else None

    def is_prompt(self, name: str) -> bool:
        """Whether a language model is to continue this column's texts. They are not trimmed, and none is missing."""
        return self.encoders.get(name) == "prompt" and self.columns[name].role == "input"

    def named(self, *roles: Role) -> list[str]:
        """The columns that have one of these roles."""
        return [name for name, column in self.columns.items() if column.role in roles]

    def for_prediction(self) -> Self:
        """A file to predict from needs only the inputs, and is not refused for what its other columns hold."""
        columns = {name: replace(column, kind=None) for name, column in self.columns.items()}
        columns |= {name: replace(columns[name], role="identifier") for name in self.named(*REPEATED)}
        columns |= {name: replace(self.columns[name], role="input") for name in self.encoders}
        return replace(self, columns=columns)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        columns = {
            name: replace(ColumnSpec(**_with_tuples(column)), format=CellFormat(**column["format"]))
            for name, column in values["columns"].items()
        }
        file, splitter = FileFormat(**_with_tuples(values["file"])), Splitter(**_with_tuples(values["splitter"]))
        return replace(cls(**values), columns=columns, file=file, splitter=splitter)


def _with_tuples(values: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}
