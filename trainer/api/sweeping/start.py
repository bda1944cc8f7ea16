"""Starts a sweep, or joins or resumes one: all that is settled before its first trial."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from trainer import terminal
from trainer.api.sweeping.search import MOST_GRID_POINTS, Search
from trainer.artifacts.folder import RunFolder
from trainer.artifacts.sweep_folder import RECORD, SweepFolder, SweepRecord
from trainer.config import files
from trainer.config.architectures import NO_PRETRAINED
from trainer.config.commands import SWEEP
from trainer.config.errors import InputError, require_extra
from trainer.config.kinds import InMemory
from trainer.config.models import is_code
from trainer.config.request import RIVALS, parse, spell
from trainer.config.settings import FROM_SCRATCH, SETTINGS
from trainer.config.spaces import Choices, parse_search

log = logging.getLogger(__name__)

DEFAULT_TRIALS = 20


def sweep(
    config: str | Path | None = None,
    *,
    search: str | Iterable[str] | Mapping[str, Any] = (),
    **settings: Any,
) -> dict[str, Any]:
    """Returns the `trials`, best first, and the `best` with its test scores and the path of its `config`.

    `search` holds NAME=SPACE texts, or maps each name to a SPACE or a list of values. `settings` are the flags.
    """
    with terminal.reporting():
        given = {name: value for name, value in settings.items() if value is not None}
        options = {name: parse(name, given.pop(name), SWEEP) for name in SWEEP if name in given}
        flags = {name: parse(name, value) for name, value in given.items()}
        filed = _read(config) if config else {}
        logdir = flags.pop("logdir", filed.pop("logdir", None))
        asked = Search(parse_search(search), filed, flags)
        folder = SweepFolder(logdir) if logdir else None
        if folder:
            folder.check_usable()
        stored = folder.record() if folder else None
        wanted = _continuing(asked, options, stored, folder) if folder and stored else _without_overridden(asked)
        named = {name for name, value in (filed | flags | wanted.spaces).items() if value is not None}
        if not (stored or named & {"pretrained", "finetune_layers"}) and {*wanted.spaces, *flags} & {*FROM_SCRATCH}:
            wanted = replace(wanted, flags=wanted.flags | {"pretrained": NO_PRETRAINED})  # for all trials alike
        if not wanted.spaces:
            raise InputError("A sweep needs a setting to vary, as in --search=learning_rate=1e-4:1e-2:log.")
        if "refit" in wanted.spaces or (wanted.config | wanted.flags).get("refit"):
            raise InputError("A sweep ranks by validation scores, and --refit has none. Refit the winner afterwards.")
        _check_code(wanted, asked)
        wanted.check()
        _check_grid(wanted, options.get("sampler"))
        require_extra("sweep", ["optuna"], "A sweep")
        return _start(folder, wanted, options, stored)


def _read(config: str | Path) -> dict[str, Any]:
    values = files.read(config)
    if own := [name for name in SWEEP if name in values]:
        raise InputError(f"{config}: a config holds the trials' settings alone. Give --{own[0]} as a flag.")
    return {name: parse(name, value, file=str(config)) for name, value in values.items()}


def _start(
    folder: SweepFolder | None, search: Search, options: Mapping[str, Any], stored: SweepRecord | None
) -> dict[str, Any]:
    """The folder is made last, so that bad input leaves nothing behind."""
    from trainer.api import pretrained
    from trainer.api.sweeping import study
    from trainer.api.sweeping.shared_data import SharedData
    from trainer.api.sweeping.trials import Trials
    from trainer.data.description import describe_split

    data = SharedData(folder.runs() if folder else ())
    search = replace(search, derive=data.derive)
    example = search.check()
    dataset = data.first
    if "validation" not in dataset.splits:
        raise InputError("A sweep chooses on validation data, and there is none. Raise --validation_fraction.")
    record = _describe(search, options, stored, example.best_metric, dataset.fingerprints())
    folder = folder or SweepFolder(RunFolder.new(f"{Path(example.data).stem}-sweep").path)
    with folder.locked():
        latest = folder.record()
        if stored and stored.fingerprints != record.fingerprints:
            raise _conflict(folder, f"other data than what --data={example.data} now holds")
        if latest == stored:
            folder.describe(record)
    if latest and latest != stored:  # another process wrote it while this one read the data
        return _start(folder, _continuing(search, options, latest, folder), options, latest)
    sizes = ", ".join(f"{len(split):,} {name}" for name, split in dataset.splits.items())
    log.info("data       %s: %s", Path(example.data).name, sizes)
    log.info("split      %s", describe_split(dataset))
    pretrained.name_for_sweep(dataset)
    pruning = ", poor ones pruned" * record.prune
    ranking = f"{'cross-' * bool(example.folds)}validation {record.metric}"
    log.info("sweep      %d trials by %s%s, ranked by %s", record.trials, record.sampler, pruning, ranking)
    log.info("logdir     %s", folder)
    try:
        with study.quietly():
            return Trials(folder, record, search, data).run()
    except InputError:
        if not (stored or folder.runs()):
            folder.discard()
        raise


def _without_overridden(asked: Search) -> Search:
    later = {*asked.flags, *asked.spaces}
    kept = {name: value for name, value in asked.config.items() if name not in later and RIVALS.get(name) not in later}
    return replace(asked, config=kept)


def _continuing(asked: Search, options: Mapping[str, Any], stored: SweepRecord, folder: SweepFolder) -> Search:
    """The stored sweep, with the settings that may change, such as its device, as they are now given."""
    spaces = parse_search(stored.search)
    if asked.spaces and asked.spaces != spaces:
        raise _conflict(folder, " ".join(f"--search={name}={space}" for name, space in spaces.items()))
    for name in ("sampler", "search_seed"):
        if options.get(name, getattr(stored, name)) != getattr(stored, name):
            raise _conflict(folder, spell(name, getattr(stored, name)))
    asked = _without_overridden(replace(asked, spaces=spaces))
    config, flags = (
        {name: parse(name, value, file=f"{folder}/{RECORD}") for name, value in values.items()}
        for values in (stored.config, stored.flags)
    )
    before, changes = config | flags, {}
    for name, value in (asked.config | asked.flags).items():
        if value != (had := parse(name, before.get(name))):
            if not SETTINGS[name].free or name in (*RIVALS, "folds"):
                raise _conflict(folder, "other `layers`" if name == "layers" else spell(name, had))
            changes[name] = value
        elif isinstance(value, InMemory):  # the stored settings have only a word in its place
            changes[name] = value
    return _without_overridden(Search(spaces, config, flags | changes))


def _conflict(folder: SweepFolder, what: str) -> InputError:
    return InputError(
        f"{folder} holds a sweep with {what}. To resume it, leave that as it was; to search anew, give a new --logdir."
    )


def _check_code(wanted: Search, asked: Search) -> None:
    """As with a run, only a flag can name Python code to run."""
    model, space = (wanted.config | wanted.flags).get("model"), wanted.spaces.get("model")
    if is_code(model) and "model" not in asked.flags:
        missing = f"--model={model}"
    elif isinstance(space, Choices) and any(map(is_code, space.values)) and not asked.spaces:
        missing = " ".join(f"--search={name}={space}" for name, space in wanted.spaces.items())
    else:
        return
    raise InputError(f"The sweep's model is Python code, which a file never runs. If you trust it, add {missing}.")


def _check_grid(search: Search, sampler: str | None) -> None:
    if sampler != "grid":
        return
    for name, space in search.spaces.items():
        if not space.values:
            raise InputError(f"A grid cannot cover the range {name}={space}. List its values, or use --sampler=tpe.")
    if search.size > MOST_GRID_POINTS:
        raise InputError(f"This grid has {search.size:,} points. List fewer values, or use --sampler=tpe.")


def _describe(
    search: Search, options: Mapping[str, Any], stored: SweepRecord | None, metric: str, fingerprints: dict[str, str]
) -> SweepRecord:
    options = (vars(stored) if stored else {}) | dict(options)
    listed = all(isinstance(space, Choices) for space in search.spaces.values())
    countable = listed or options.get("sampler") == "grid" or search.size <= options.get("trials", DEFAULT_TRIALS)
    points = len(search.grid) if countable and search.grid else None
    sampler = options.get("sampler", "grid" if listed and points and options.get("trials", points) >= points else "tpe")
    trials = options.get("trials", points if points and sampler == "grid" else DEFAULT_TRIALS)
    if sampler == "grid" and points and points < search.size:
        log.info("Of %d combinations, %d are distinct and can run.", search.size, points)
    return SweepRecord(
        search={name: str(space) for name, space in search.spaces.items()},
        config=search.config,
        flags=search.flags,
        sampler=sampler,
        search_seed=parse("search_seed", options.get("search_seed"), SWEEP),
        trials=min(trials, points or trials),
        prune=options.get("prune", sampler != "grid"),
        metric=metric,
        fingerprints=fingerprints,
    )
