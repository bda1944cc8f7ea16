"""What the manual and the recipes say is still so."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import trainer
from scripts import settings_reference
from tests.support import write_csv
from trainer.cli.commands import COMMANDS
from trainer.cli.flags import ANY_COMMAND, flags_of
from trainer.config import slim
from trainer.config.models import INITIALIZER
from trainer.config.settings import SETTINGS
from trainer.data import readers
from trainer.models.layers import LAYERS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RECIPES = sorted((ROOT / "configs").glob("*.yaml"))


def test_the_settings_reference_is_current():
    assert (ROOT / "docs" / "settings.md").read_text(encoding="utf-8") == settings_reference.text()


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_recipes_are_valid(cli, recipe):
    result = cli(f"--config={recipe}", "--print_config")
    assert (result.status, result.err) == (0, "")


@pytest.mark.parametrize("page", PAGES + RECIPES, ids=lambda path: path.name)
def test_commands_use_real_flags_and_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for command, rest in re.findall(r"^(?:# |\$ )?trainer (\w*)(.*)", text.replace("\\\n", ""), re.M):
        known = flags_of(COMMANDS[command or "train"]) | ANY_COMMAND
        assert [flag for flag in re.findall(r"--(\w+)", rest) if not {flag, flag.removeprefix("no")} & {*known}] == []
    assert [link for link in re.findall(r"\]\(([^)#:]+)[)#]", text) if not (page.parent / link).exists()] == []


def test_every_layer_and_initializer_is_described():
    text = (ROOT / "docs" / "training.md").read_text(encoding="utf-8")
    parameters = [key for layer in LAYERS.values() for key in layer.parameters]
    assert [name for name in (*LAYERS, *parameters, *INITIALIZER.choices) if f"`{name}`" not in text] == []


def test_slim_flags_are_listed_and_lead_to_ours(cli):
    text = (ROOT / "docs" / "from-tf1.md").read_text(encoding="utf-8")
    assert [flag for flag in re.findall(r"--(\w+)", text) if flag not in {*SETTINGS, *slim.FLAGS}] == [
        "nokeep_initial_weights"
    ]
    for name, (ours, note) in slim.FLAGS.items():
        assert f"| `--{name}` | {f'`--{ours}`' if ours else 'none'} | {note}" in text
        result = cli(f"--{name}=1")
        assert result.status == 2
        assert f"TF-Slim's; {f'use --{ours}' if ours else 'remove it'}." in result.err


def examples(page):
    """(language, code) of each block to run. One fenced as `bash` needs another machine, Docker or a cluster."""
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    return [(language, code) for language, code in blocks if language in ("sh", "console", "python")]


@pytest.fixture
def stand_ins(tmp_path):
    """A small file for each that the manual names."""
    random = np.random.default_rng(0)
    columns = {"plan": ["basic", "pro"] * 30, "income": random.normal(50_000, 9000, 60).round(2)}
    write_csv(tmp_path / "new.csv", columns)
    for name in ("customers.csv", "more.csv"):
        write_csv(tmp_path / name, columns | {"churn": random.choice(["yes", "no"], 60)})
    write_csv(
        tmp_path / "houses.csv",
        {
            "area": (area := random.uniform(30, 200, 250).round(1)),
            "price": (area * random.normal(3000, 300, 250)).round(),
        },
    )
    write_csv(
        tmp_path / "telco.csv",
        columns | {"customerID": [f"C{n}" for n in range(60)], "Churn": ["Yes", "No", "No"] * 20},
    )
    sales = {"month": [f"{2000 + n // 12}-{n % 12 + 1:02}" for n in range(96)], "units": random.poisson(50, 96)}
    write_csv(tmp_path / "sales.csv", sales)
    reviews = [f"the food was {word} on day {day}" for day in range(30) for word in ("good", "bad")]
    write_csv(tmp_path / "reviews.csv", {"review": reviews, "label": ["up", "down"] * 30})
    write_csv(tmp_path / "articles.csv", columns | {"topics": ["art", "art|law", "law|tax", "tax|art", "law"] * 12})
    for folder in ("pets/cat", "pets/dog", "flowers/rose", "flowers/tulip"):
        (tmp_path / folder).mkdir(parents=True)
        for number in range(12):
            Image.fromarray(random.integers(0, 255, (8, 8, 3), np.uint8)).save(tmp_path / folder / f"{number}.png")
    (tmp_path / "book.txt").write_text(
        "It was a dark and stormy night, and the rain fell in torrents.\nSo it went.\n" * 60
    )
    shutil.copytree(ROOT / "configs", tmp_path / "configs")


@pytest.fixture
def briefly(monkeypatch, digits):
    """Cuts every run to two steps of one model and every sweep to one trial. A named data set is a few digits."""
    short = dict(epochs=None, max_steps=2, xla=False, shards=1, summaries=False)

    def shorten(name, **limits):
        real = getattr(trainer, name)
        monkeypatch.setattr(
            trainer, name, lambda *words, **settings: real(*words, **{"ensemble": 1} | settings | limits)
        )

    shorten("train", **short)
    shorten("sweep", **short, trials=1)
    monkeypatch.setattr(readers.named, "read", lambda name, options: readers.read(str(digits), options))


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda path: path.name)
def test_examples_run_in_order(page, cli, stand_ins, briefly, graphs_as_traced):
    for language, code in examples(page):
        if language == "python":
            if file := re.match(r"# (\w+\.py)\n", code):
                Path(file[1]).write_text(code)
            exec(compile(code, page.name, "exec"), {})
            continue
        prompt = r"\$ " if language == "console" else ""
        for line in re.findall(rf"^{prompt}trainer\b(.*)", code.replace("\\\n", ""), re.M):
            result = cli(*shlex.split(line, comments=True))
            assert result.status == 0, f"trainer{line}\n{result.err}"
