"""How many of a pretrained model's blocks train by default, and when `auto` means none."""

from dataclasses import replace

import pytest

from trainer.config.defaults import DataShape, derive
from trainer.config.finetuning import Workload
from trainer.config.request import resolve, settings_from

SENTENCES = Workload(
    "model", "", "text", 12, block=9e7, largest=3e8, filled=1, held_out=0, on_gpu=False
)  # of 25 tokens
DOCUMENTS = replace(SENTENCES, block=4e9, largest=1e10)
PHOTOS = replace(SENTENCES, reads="image", block=1e9, largest=1e9)


def derived(work, examples, classes=2.0, task="classification", **settings):
    shape = DataShape("features", (), examples, True, classes=classes, pretrained=work)
    return derive(settings_from({"task": task} | settings), shape)


@pytest.mark.parametrize(
    ("work", "examples", "settings", "layers"),
    [
        (SENTENCES, 500, {}, 0),
        (SENTENCES, 7000, {}, 8),
        (SENTENCES, 7000, {"classes": 70.0}, 0),
        (SENTENCES, 7000, {"epochs": 50}, 8),
        (SENTENCES, 200_000, {}, 4),
        (SENTENCES, 500, {"task": "tagging", "classes": 0.0}, 8),
        (SENTENCES, 500, {"finetune_layers": "all"}, 12),
        (replace(SENTENCES, on_gpu=True), 200_000, {}, 12),
        (replace(SENTENCES, largest=1e11), 7000, {}, 8),
        (replace(SENTENCES, filled=0.05), 7000, {}, 0),
        (DOCUMENTS, 1600, {}, 0),
        (PHOTOS, 20_000, {}, 0),
        (replace(PHOTOS, on_gpu=True), 20_000, {}, 12),
    ],
)
def test_the_blocks_that_train_follow_from_the_data_and_the_device(work, examples, settings, layers):
    assert derived(work, examples, **settings).finetune_layers == layers


def test_a_rate_that_suits_a_new_layer_does_not_reach_the_blocks():
    rates = [derived(SENTENCES, 7000, learning_rate=rate).finetune_learning_rate for rate in (None, 0.1, 2e-5)]
    assert rates == [1e-4, 1e-4, 2e-5]


def test_no_optimizer_wipes_the_blocks():
    assert derived(SENTENCES, 7000, model="softmax", optimizer="ftrl").keep_initial_weights


@pytest.mark.parametrize("flags", [{"model": "mlp"}, {"hidden_units": 8}, {"max_length": 512}, {"augment": True}])
def test_a_setting_of_a_from_scratch_model_turns_auto_off(flags):
    assert resolve([], flags | {"pretrained": "auto"}).given.pretrained == "none"
    assert resolve([], {"optimizer": "sgd", "epochs": 3, "image_size": 96, "dropout": 0.2}).given.pretrained is None
