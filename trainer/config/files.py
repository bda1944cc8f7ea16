"""Settings as YAML."""

import logging
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from trainer.config.architectures import NO_PRETRAINED
from trainer.config.errors import InputError
from trainer.config.kinds import IN_MEMORY, InMemory

MAX_BYTES = 1 << 20
MAX_DEPTH = 20
MAX_VALUES = 100_000  # counted with aliases written out
# Where a line's structure should be: a tab, a space from a web page, or the colon of a Chinese keyboard.
_LOOKALIKE = re.compile(r"^[ -]*(?:\w+:)?([\t\xa0\u2000-\u200b\u202f\u3000])|^[a-z0-9_]+(\uff1a)")


class _Loader(yaml.SafeLoader):
    """Keeps every scalar except null as text, for its setting to parse. A column may be named `1.10` or `no`."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(key.value if isinstance(key, yaml.ScalarNode) else None)
        return super().construct_mapping(node, deep)


_Loader.yaml_implicit_resolvers = {}
_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"(~|null|Null|NULL|)$"), None)
_Loader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile(r"<<$"), None)


def _check_lookalikes(content: bytes) -> None:
    """Without this check, the parser blames a later line or takes such a character as part of a name."""
    for number, line in enumerate(yaml.reader.Reader(content).buffer.lstrip("\ufeff").splitlines()):
        if match := _LOOKALIKE.match(line):
            name, plain = unicodedata.name(match[1] or match[2], "tab").lower(), "spaces" if match[1] else "colons"
            mark = yaml.Mark("", 0, number, 0, None, 0)
            article = "an" if name[0] in "aeiou" else "a"
            raise yaml.MarkedYAMLError(problem=f"it takes plain {plain}, not {article} {name}", problem_mark=mark)


def _check_size(content: bytes) -> None:
    """Walks the parser's events, so that deep nesting or aliases of aliases never get built."""
    sizes: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    values = 0
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, values))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_collections.pop()
            sizes[anchor] = values - before
        if isinstance(event, yaml.AliasEvent):
            inside_itself = event.anchor in dict(open_collections)
            values += MAX_VALUES if inside_itself else sizes.get(event.anchor, 0)
        values += 1
        if len(open_collections) > MAX_DEPTH or values > MAX_VALUES:
            limit = f"a config may nest {MAX_DEPTH} deep and hold {MAX_VALUES:,} values"
            raise yaml.MarkedYAMLError(problem=limit, problem_mark=event.start_mark)  # type: ignore[arg-type]


def read(path: str | Path) -> dict[str, Any]:
    """A config file's given settings. Its `derived` section is a record, and is derived anew."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"{path} is over 1 MB, too large for a config. Data goes in --data.")
        _check_lookalikes(content)
        _check_size(content)
        values = yaml.load(content, _Loader)
    except OSError as error:
        raise InputError(f"Cannot read the config {path}: {error.strerror}. Check the path.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = ", ".join(filter(None, [error.context, error.problem]))
        raise InputError(f"{path}{line} is not valid YAML: {problem}. Fix that line or the one above.") from None
    except (yaml.YAMLError, ValueError) as error:
        problem = str(error).splitlines()[0]
        raise InputError(f"{path} is not valid YAML: {problem}. Save it as plain UTF-8 text.") from None
    if not isinstance(values, dict | None):
        raise InputError(f"{path} must hold one `name: value` per line, such as `learning_rate: 1e-3`.")
    if not values:
        logging.getLogger(__name__).warning("%s holds no settings.", path)
    given = {str(name): value for name, value in (values or {}).items()}
    derived = given.pop("derived", None)
    if isinstance(derived, dict) and "pretrained" not in given:  # the config.yaml of a format 1 run keeps its model
        given |= {"pretrained": NO_PRETRAINED} | ({"model": derived["model"]} if "model" in derived else {})
    return given


class _Dumper(yaml.SafeDumper):
    """Quotes text that another YAML reader would take for something else."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        numeric = re.fullmatch(r"[-\d.eE+]+", data)
        return self.represent_scalar("tag:yaml.org,2002:str", data, style="'" if numeric else None)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(InMemory, lambda dumper, held: dumper.represent_str(IN_MEMORY))


def dump(given: Mapping[str, Any], derived: Mapping[str, Any]) -> str:
    values = {**given, "derived": dict(derived)}
    text = yaml.dump(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None)
    return f"# A null setting is unset, or follows from the others and the data: see `derived`.\n{text}"
