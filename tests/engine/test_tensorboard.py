"""Real TensorBoard in headless Chromium, on real runs. With SCREENSHOTS=FOLDER, each tab is saved there."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

import trainer
from tests.support import write_csv

HOSTILE = "<img src=x> *not bold* [link](x)"
# Every visible element, through shadow roots and frames.
ELEMENTS = """
const walk = root => [...root.querySelectorAll('*')].flatMap(
    e => [e, ...(e.shadowRoot ? walk(e.shadowRoot) : []), ...(e.contentDocument ? walk(e.contentDocument) : [])]);
const all = walk(document).filter(e => e.getClientRects().length);
"""


@pytest.fixture(scope="module")
def board(tmp_path_factory, digits):
    """Opens a tab, and returns the browser."""
    browser, driver = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
    if not (browser and driver):
        pytest.skip("needs chromium and chromedriver")
    folder = tmp_path_factory.mktemp("board")
    small = dict(max_steps=120, eval_every=30, log_every=10, hidden_units=16, batch_size=32)
    trainer.train(data=digits, logdir=folder / "runs/digits", model="cnn", filters="4,8", profile=True, **small)
    texts = [f"{['good', 'bad', 'so so'][n % 3]} film, number {n} {HOSTILE}" for n in range(300)]
    data = write_csv(folder / "reviews.csv", {"review": texts, "mood": ["glad", "sad", "_meh_"] * 100})
    trainer.train(data=data, target="mood", logdir=folder / "runs/reviews", model="mlp", embedding_size=8, **small)

    command = [sys.executable, "-m", "tensorboard.main", f"--logdir={folder / 'runs'}", "--host=localhost", "--port=0"]
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    for flag in "headless no-first-run disable-background-networking disable-component-update disable-sync".split():  # noqa: SIM905
        options.add_argument(f"--{flag}")
    options.add_argument("--window-size=1400,1000")
    options.add_argument("--enable-unsafe-swiftshader")  # the projector draws with WebGL
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(match[0] for line in server.stderr if (match := re.search(r"http://localhost:\d+/", line)))
            with webdriver.Chrome(options, webdriver.ChromeService(driver)) as page:
                page.get(address)
                yield page
        finally:
            server.terminate()


def find(page, selector, text="", take="e.textContent"):
    """Waits for a visible element, and returns the JavaScript `take` of each that matches."""
    matches = "all.filter(e => e.matches(arguments[0]) && e.textContent.includes(arguments[1]))"
    script = f"{ELEMENTS} return {matches}.map(e => {take});"
    return WebDriverWait(page, 60, 0.2).until(lambda _: page.execute_script(script, selector, text), selector + text)


def open_tab(page, name, *groups):
    page.execute_script(f"location.hash = '{name}'")
    for group in groups:
        find(page, "button.heading", group, "e.hasAttribute('open-button') || e.click()")


@pytest.fixture(autouse=True)
def screenshot(board, request):
    yield
    if folder := os.environ.get("SCREENSHOTS"):
        time.sleep(2)  # for the charts to settle
        board.save_screenshot(Path(folder, f"{request.node.name.removeprefix('test_')}.png"))


def test_scalars(board):
    open_tab(board, "scalars")
    for tag in ("accuracy", "loss", "learning_rate", "gradient_norm", "examples_per_second"):
        find(board, "button.heading", tag)
    for run in ("train", "validation", "validation_raw", "test"):
        find(board, ".item-label-container", f"digits/{run}")
    assert len(find(board, "vz-line-chart2") and find(board, ".line-plot path[d]")) >= 4


def test_graph(board):
    open_tab(board, "graphs")
    boxes = set(find(board, "g.node.meta[data-name]", take="e.dataset.name"))
    layers = {
        "scale_image",
        "conv_1",
        "max_pool_1",
        "conv_2",
        "max_pool_2",
        "flatten_1",
        "dense_1",
        "dropout_1",
        "output",
    }
    assert boxes == layers | {"input", "loss", "gradients", "optimizer", "moving_average"}


def test_histograms(board):
    open_tab(board, "histograms")
    for tag in ("conv_1/kernel/weights", "conv_1/kernel/gradients", "conv_1/activations"):
        find(board, ".heading-label", tag)
    assert len(find(board, "g.histogram path.outline[d]")) >= 5


def test_images(board):
    open_tab(board, "images", "mistakes")
    for tag in ("confusion_matrix", "inputs/image", "mistakes/images"):
        find(board, ".heading-label", tag)
    assert max(find(board, "#main-image-container img[src]", take="e.naturalWidth")) > 300


def test_text(board):
    open_tab(board, "text", "samples", "settings")
    assert find(board, "td", "learning_rate")
    assert set(find(board, "td", HOSTILE, "e.querySelectorAll('img, em, a').length")) == {0}


def test_precision_recall(board):
    open_tab(board, "pr_curves")
    find(board, ".heading-label", "precision_recall/7")
    assert find(board, ".line-plot path[d]")


def test_hparams(board):
    open_tab(board, "hparams")
    for content in ("runs/digits", "runs/reviews", "cnn", "accuracy"):
        find(board, "vaadin-grid-cell-content", content)


def test_projector(board):
    open_tab(board, "projector")
    assert find(board, ".numDataPoints", "100")
    assert find(board, "#label-options-container, paper-dropdown-menu", "truth")


def test_profile(board):
    if not importlib.util.find_spec("xprof"):
        pytest.skip("needs the profile extra")
    open_tab(board, "profile")
    assert find(board, "mat-card-title, .title", "Performance Summary")
