"""What the manual and the recipes say is still so."""

import re
from pathlib import Path

import pytest

from scripts import settings_reference
from trainer.cli.commands import COMMANDS
from trainer.config.models import INITIALIZER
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
    for command, rest in re.findall(r"^(?:# |\$ )?trainer (\w*)(.*)", text, re.MULTILINE):
        known = {flag for group in COMMANDS[command or "train"].FLAGS.values() for flag in group} | {"help"}
        assert [flag for flag in re.findall(r"--(\w+)", rest) if flag not in known] == []
    assert [link for link in re.findall(r"\]\(([^)#:]+)[)#]", text) if not (page.parent / link).exists()] == []


def test_every_layer_and_initializer_is_described():
    text = (ROOT / "docs" / "training.md").read_text(encoding="utf-8")
    parameters = [key for layer in LAYERS.values() for key in layer.parameters]
    assert [name for name in (*LAYERS, *parameters, *INITIALIZER.choices) if f"`{name}`" not in text] == []
