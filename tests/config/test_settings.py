"""From flags and files to a config, as --print_config shows it."""

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from trainer.config import files
from trainer.config.defaults import DataShape, derive
from trainer.config.errors import InputError
from trainer.config.request import resolve, settings_from
from trainer.config.settings import SETTINGS

MNIST = DataShape("image", (28, 28), 54_000, True)


def derived(settings, shape):
    return derive(settings_from({"task": "classification"} | settings), shape)


@pytest.fixture
def printed(cli, tmp_path):
    def run(*flags, config=None):
        if config is not None:
            (tmp_path / "c.yaml").write_text(config)
            flags = ("--config=c.yaml", *flags)
        result = cli("--print_config", *flags)
        assert result.status == 0, result.err
        return yaml.safe_load(result.out)

    return run


def test_flags_override_the_config_which_overrides_defaults(printed):
    values = printed("--seed=5", config="seed: 3\nbatch_size: 7")
    assert (values["seed"], values["batch_size"], values["optimizer"]) == (5, 7, "adam")


def test_a_flagfile_counts_where_it_stands(printed, tmp_path):
    (tmp_path / "f").write_text("# a comment\n--seed=4\n--batch_size=9\n")
    values = printed("--seed=2", "--flagfile=f", "--batch_size", "11")
    assert (values["seed"], values["batch_size"]) == (4, 11)


def test_yaml_scalars_mean_what_people_mean(printed):
    values = printed(config="learning_rate: 1e-3\ntarget: no\nsheet: 007\nmax_steps: 1e4\naugment: yes")
    assert [values[name] for name in ("learning_rate", "target", "sheet", "max_steps", "augment")] == [
        0.001,
        "no",
        "007",
        10_000,
        True,
    ]


def test_names_that_look_like_numbers_or_booleans_keep_their_spelling(printed):
    values = printed(config="target: 1.10\nignore_columns: [1e3]\nclass_weight: {true: 2, TRUE: 3}")
    assert (values["target"], values["ignore_columns"]) == ("1.10", ["1e3"])
    assert values["class_weight"] == {"true": 2, "TRUE": 3}


def test_a_layer_is_the_same_with_its_values_in_quotes(printed):
    layers = printed(config="layers: [{type: conv, filters: '8', strides: ['2', 1], use_bias: 'False'}]")["layers"]
    assert layers == [{"type": "conv", "filters": 8, "strides": [2, 1], "use_bias": False}]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows(tmp_path, encoding):
    (tmp_path / "c.yaml").write_bytes("target: größe\r\nseed: 2\r\n".encode(encoding))
    assert files.read(tmp_path / "c.yaml") == {"target": "größe", "seed": "2"}


def test_the_later_of_epochs_and_max_steps_wins(printed):
    assert printed("--epochs=2", "--max_steps=5")["epochs"] is None
    assert printed("--max_steps=5", "--epochs=2")["max_steps"] is None
    assert printed("--epochs=2", config="max_steps: 5")["max_steps"] is None


def test_a_setting_made_moot_by_a_flag_is_dropped(printed):
    values = printed("--optimizer=adam", "--model=mlp", config="optimizer: momentum\nmomentum: 0.5\nlayers: [flatten]")
    assert "momentum" not in values
    assert values["layers"] is None


def test_a_config_that_contradicts_itself_is_told_so(cli, tmp_path):
    (tmp_path / "c.yaml").write_text("optimizer: adam\nmomentum: 0.5")
    assert "momentum is ignored" in cli("--print_config", "--config=c.yaml").err


def test_the_printed_config_reads_back_as_itself(cli, tmp_path):
    flags = ["--initializer=normal:stddev=1e-5", "--column_types=1e3:category", "--target=1.10", "--image_size=8x9"]
    first = cli("--print_config", *flags, "--class_weight=no:2").out
    (tmp_path / "c.yaml").write_text(first)
    assert cli("--print_config", "--config=c.yaml").out == first


@pytest.mark.parametrize(
    "examples, words, settings, model",
    [
        (300, 20, {}, "ngrams"),
        (300, 20, {"task": "regression"}, "ngrams"),
        (300, 20, {"task": "multilabel"}, "ngrams"),
        (50_000, 300, {}, "ngrams"),
        (50_000, 20, {}, "lstm"),
        (300, 1, {}, "lstm"),
        (300, 20, {"task": "tagging"}, "lstm"),
        (300, 20, {"bidirectional": False}, "lstm"),
        (300, 20, {"hidden_units": 32}, "lstm"),
        (300, 20, {"optimizer": "sgd"}, "lstm"),
        (300, 20, {"max_length": 512}, "lstm"),  # as in every config.yaml of 0.1.0
    ],
)
def test_few_or_long_texts_get_ngrams_unless_a_setting_asks_for_order(examples, words, settings, model):
    config = derived(settings, DataShape("text", (), examples, True, words=words))
    assert (config.model, config.max_length) == (model, None if model == "ngrams" else 512)


def test_texts_train_longer_without_adam():
    texts = DataShape("text", (), 50_000, True, words=20)
    adam, adamw, sgd = (derived({"optimizer": name}, texts).epochs for name in ("adam", "adamw", "sgd"))
    assert sgd > adam == adamw


def test_given_values_are_never_derived_over():
    config = derived({"optimizer": "sgd", "learning_rate": 0.02, "warmup_steps": 0, "dropout": 0}, MNIST)
    assert (config.learning_rate, config.warmup_steps, config.dropout) == (0.02, 0, 0)


def test_a_summed_loss_gets_a_smaller_rate_only_where_steps_grow_with_it():
    def rate(**values):
        return derived({"batch_size": 100, **values}, MNIST).learning_rate

    assert rate(optimizer="sgd", loss_reduction="sum") == pytest.approx(rate(optimizer="sgd") / 100)
    assert rate(optimizer="adam", loss_reduction="sum") == rate(optimizer="adam")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(2, 10**8), st.sampled_from(["table", "image", "series"]))
def test_any_amount_of_data_gets_a_sound_length(examples, kind):
    config = derived({}, DataShape(kind, (28, 28) if kind != "table" else (), examples, True))
    assert 1 <= config.batch_size <= examples
    assert config.warmup_steps < config.max_steps
    assert config.max_steps * config.batch_size >= examples


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["type", "a"]), inner),
    max_leaves=5,
)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.sampled_from(list(SETTINGS)), JUNK)
def test_any_value_is_refused_by_name_or_survives_being_stored(tmp_path_factory, name, value):
    try:
        request = resolve([], {name: value})
    except InputError as error:
        assert name in str(error)
        return
    path = tmp_path_factory.getbasetemp() / "stored.yaml"
    path.write_text(files.dump({name: getattr(request.given, name)}, {}), encoding="utf-8")
    assert getattr(settings_from(files.read(path)), name) == getattr(request.given, name)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("ab1:-[]{}&*!,? \n\t'\"<#", max_size=25))
def test_any_text_is_a_config_or_a_clear_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.yaml"
    path.write_text(text)
    try:
        assert isinstance(files.read(path), dict)
    except InputError as error:
        assert "any.yaml" in str(error)
