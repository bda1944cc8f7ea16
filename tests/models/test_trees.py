"""The batched Tree-LSTM against a plain recursion."""

import re

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from trainer.config.request import settings_from
from trainer.data.readers.sequences.trees import fault
from trainer.data.tokens import BOUNDARY, SPECIAL
from trainer.encoders.trees import TreeEncoder
from trainer.models.trees import TreeLSTM

WORDS, UNITS = [*SPECIAL, "a", "b", "c\xa0d"], 3
ENCODER = TreeEncoder(["tree"], "space", True, 512, WORDS)
TREES = st.recursive(st.sampled_from(WORDS[3:]), lambda inner: st.lists(inner, min_size=1, max_size=3), max_leaves=8)


def spell(tree):
    return f"(1 {tree})" if isinstance(tree, str) else f"(2 {' '.join(map(spell, tree))})"


def recursion(tree, embeddings, kernel, tree_kernel, bias):
    """(h, c, the h of every node in bracket order)"""
    children = [] if isinstance(tree, str) else [recursion(t, embeddings, kernel, tree_kernel, bias) for t in tree]
    zero = tf.zeros([1, UNITS])
    h, c = ([sum((child[part] for child in side), zero) for side in (children[:1], children[1:])] for part in (0, 1))
    x = embeddings[WORDS.index(tree) if isinstance(tree, str) else BOUNDARY][None]
    i, g, o, left, right = tf.split(x @ kernel + tf.concat(h, 1) @ tree_kernel + bias, 5, axis=1)
    memory = tf.sigmoid(i) * tf.tanh(g) + tf.sigmoid(left + 1) * c[0] + tf.sigmoid(right + 1) * c[1]
    output = tf.sigmoid(o) * tf.tanh(memory)
    return output, memory, [output, *(node for child in children for node in child[2])]


@pytest.fixture(scope="module")
def model():
    layer = TreeLSTM(settings_from({"initializer": "normal:stddev=1", "bias_initializer": "normal"}), UNITS)
    layer.build((None, None, 4))
    variables = [tf.Variable(np.random.default_rng(0).normal(size=(len(WORDS), 4)), dtype="float32")]
    variables += [weight.value for weight in layer.weights]

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def batched(texts):
        nodes = ENCODER.encode_texts(texts)
        with tf.GradientTape() as tape:
            outputs = layer(tf.gather(variables[0], nodes[..., 0]), nodes)
            loss = tf.reduce_sum(tf.sin(3 * outputs))
        return outputs, [tf.convert_to_tensor(gradient) for gradient in tape.gradient(loss, variables)]

    return batched, variables


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(TREES, min_size=1, max_size=4))
def test_values_and_gradients_in_one_graph(model, trees):
    batched, variables = model
    outputs, gradients = batched(tf.constant(list(map(spell, trees))))
    with tf.GradientTape() as tape:
        expected = [tf.concat(recursion(tree, *variables)[2], 0) for tree in trees]
        loss = sum(tf.reduce_sum(tf.sin(3 * nodes)) for nodes in expected)
    for found, nodes in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(found[: len(nodes)], nodes, atol=1e-5)
    for found, wanted in zip(gradients, tape.gradient(loss, variables), strict=True):
        np.testing.assert_allclose(found, tf.convert_to_tensor(wanted), atol=1e-4)
    assert batched.experimental_get_tracing_count() == 1


def test_nodes_with_bare_words_and_no_spaces():
    words, labels, depths = (part.to_list()[0] for part in ENCODER.nodes(tf.constant(["(S(NP A b)( (3 c)))"])))
    assert (words, depths) == ([b"\n", b"\n", b"a", b"b", b"\n", b"c"], [0, 1, 2, 2, 1, 2])
    assert labels == [b"S", b"NP", b"", b"", b"", b"3"]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(TREES, st.integers(0, 100))
def test_any_lost_bracket_is_noticed(tree, choice):
    text = spell(tree)
    brackets = [match.start() for match in re.finditer("[()]", text)]
    lost = brackets[choice % len(brackets)]
    assert fault(text) is None
    assert fault(text[:lost] + text[lost + 1 :])
