"""Keras `fit`. The variants are `default`, and `loop`, `xla` and `unrolled`, which take many steps a call. See job.py.

Texts are reversed within their lengths, which gives what a mask would, in less time.
"""

import time

import job
import keras
import numpy as np
import tensorflow as tf
from keras import layers


def array(c, x):
    x = layers.Rescaling(1 / c.deviation, -c.mean / c.deviation)(x)
    if c.model == "lstm":
        return layers.LSTM(c.hidden_units[0], unroll=c.unroll)(layers.Reshape((c.shape[0], -1))(x))
    for filters in c.filters if c.model == "cnn" else ():  # pooling before ReLU is the same function, and less work
        x = layers.ReLU()(layers.MaxPooling2D()(layers.Conv2D(filters, c.kernel_size, padding="same")(x)))
    x = layers.Flatten()(x)
    for units in () if c.model == "softmax" else c.hidden_units:
        x = layers.Dropout(c.dropout)(layers.Dense(units, c.activation)(x))
    return x


def embed(c, ids, words):
    vectors = layers.Embedding(words, c.embedding_size, keras.initializers.RandomNormal(stddev=0.1))
    return vectors(ids[..., 0]) if ids.shape[-1] == 1 else keras.ops.sum(vectors(ids), 2)


def encode(c, ids):
    present, x = ids[..., 0] > 0, embed(c, ids, c.words)
    lengths = keras.ops.sum(keras.ops.cast(present, "int32"), 1)

    def turned(x):
        return layers.Lambda(lambda both: tf.reverse_sequence(*both, seq_axis=1), x.shape[1:])([x, lengths])

    if c.kind == "text":
        x = layers.Dropout(c.dropout / 2, (None, None, 1))(x)  # whole tokens
    for units in c.hidden_units:
        x, (forward, backward) = layers.Dropout(c.dropout)(x), (layers.LSTM(units, return_sequences=True) for _ in "fb")
        x = layers.Concatenate()([forward(x), turned(backward(turned(x)))])
    return x, present


def text(c, ids):
    x, present = encode(c, ids)
    return layers.Dropout(c.dropout)(keras.ops.max(keras.ops.where(present[..., None], x, -1e9), 1))


def tagging(c, ids):
    return layers.Dropout(c.dropout)(encode(c, ids)[0])


def seq2seq(c, ids, previous):
    (memory, present), (units,) = encode(c, ids), c.hidden_units
    memory = layers.Dropout(c.dropout)(memory)
    state = layers.Dense(2 * units, "tanh")(layers.GlobalAveragePooling1D()(memory, mask=present))
    x = layers.Dropout(c.dropout)(embed(c, previous[..., None], c.outputs))
    h = layers.Dropout(c.dropout)(layers.LSTM(units, return_sequences=True)(x, keras.ops.split(state, 2, 1)))
    keys, values = (layers.Dense(units, use_bias=False)(memory) for _ in "kv")
    scores = keras.ops.where(present[:, None], keras.ops.einsum("btu,bsu->bts", h, keys) * units**-0.5, -1e9)
    attended = keras.ops.matmul(keras.ops.softmax(scores), values)
    return layers.Dropout(c.dropout)(keras.ops.tanh(layers.Dense(units)(h) + attended))


def language_model(c, ids):
    x = layers.Dropout(c.dropout)(embed(c, ids, c.words))
    for units in c.hidden_units:
        x = layers.Dropout(c.dropout)(layers.LSTM(units, return_sequences=True, stateful=True)(x))
    return x


MODELS = {model.__name__: model for model in (array, text, tagging, seq2seq, language_model)}


class Stopwatch(keras.callbacks.Callback):
    """Leaves out what `fit` does before its first step."""

    def on_epoch_begin(self, epoch, logs=None):
        self.started = time.perf_counter()

    def on_epoch_end(self, epoch, logs=None):
        self.seconds = time.perf_counter() - self.started


class Peer:
    def __init__(self, c, variant, batch):
        keras.utils.set_random_seed(c.seed)
        keras.config.set_dtype_policy("mixed_bfloat16" if c.precision == "bfloat16" else "float32")
        self.c, self.bucketed, c.unroll, rate = c, variant == "xla", variant == "unrolled", c.learning_rate

        def spec(array):
            return tf.TensorSpec(
                [None if c.ragged and axis == 1 else n for axis, n in enumerate(array.shape)], array.dtype
            )

        self.specs, rows = tf.nest.map_structure(spec, batch), c.batch_size if c.kind == "language_model" else None
        inputs = tuple(keras.Input(x.shape[1:], rows, x.dtype.name) for x in self.specs[0])
        logits = layers.Dense(c.outputs)(MODELS[c.kind](c, *inputs))
        self.model = keras.Model(inputs, logits)
        self.parameters = sum(int(np.prod(weight.shape)) for weight in self.model.trainable_weights)
        if c.lr_schedule == "linear":
            rate = Linear(c)
        optimizer = {"sgd": keras.optimizers.SGD, "adam": keras.optimizers.Adam}[c.optimizer]
        tuning = (
            dict(steps_per_execution=c.steps_per_call, jit_compile=variant == "xla") if variant != "default" else {}
        )
        self.model.compile(optimizer(rate, global_clipnorm=c.clip_norm or None), self.loss, **tuning)

    def loss(self, y, logits):
        y, logits = tf.cast(y, tf.int32), tf.cast(logits, tf.float32)
        losses, present = (
            tf.nn.sparse_softmax_cross_entropy_with_logits(tf.maximum(y, 0), logits),
            tf.cast(y >= 0, tf.float32),
        )
        if smoothing := self.c.label_smoothing:
            losses = (1 - smoothing) * losses - smoothing * tf.reduce_mean(tf.nn.log_softmax(logits), -1)
        return tf.reduce_sum(losses * present) / (1 if self.c.loss_reduction == "sum" else tf.reduce_sum(present))

    def load(self, batches):
        if self.c.ragged:
            data = tf.data.Dataset.from_generator(lambda: batches, output_signature=self.specs)
            return data.apply(tf.data.experimental.assert_cardinality(len(batches))).cache()
        return tf.data.Dataset.from_tensor_slices(tf.nest.map_structure(lambda *parts: np.stack(parts), *batches))

    def train(self, data, passes):
        watch = Stopwatch()
        history = self.model.fit(
            data.repeat(passes).prefetch(tf.data.AUTOTUNE), shuffle=False, verbose=0, callbacks=[watch]
        )
        return history.history["loss"][0], watch.seconds

    def predict(self, inputs):
        return self.model.predict_on_batch(inputs).argmax(-1)


class Linear(keras.optimizers.schedules.LearningRateSchedule):
    """Up through the warm-up, then down to zero."""

    def __init__(self, c):
        self.c = c

    def __call__(self, step):
        c, step = self.c, tf.cast(step, tf.float32)
        return c.learning_rate * tf.minimum(
            (step + 1) / c.warmup_steps, (c.max_steps - step) / (c.max_steps - c.warmup_steps)
        )


if __name__ == "__main__":
    job.main(Peer)
