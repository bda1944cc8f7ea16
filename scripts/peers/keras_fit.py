"""Milliseconds per step of Keras `fit` with its defaults, on the models of scripts/benchmark.py."""

import sys
import time

import keras
import numpy as np
from keras import layers

MODELS = {
    "softmax": lambda: [layers.Flatten()],
    "mlp": lambda: [layers.Flatten(), layers.Dense(512, "relu"), layers.Dense(256, "relu")],
    "cnn": lambda: [
        layers.Conv2D(32, 3, padding="same", activation="relu"),
        layers.MaxPooling2D(),
        layers.Conv2D(64, 3, padding="same", activation="relu"),
        layers.MaxPooling2D(),
        layers.Flatten(),
        layers.Dense(128, "relu"),
    ],
    "lstm": lambda: [layers.Reshape((28, 28)), layers.LSTM(128)],
}

name, optimizer, batch_size, steps = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
random = np.random.default_rng(0)
x, y = random.random((batch_size * steps, 28, 28, 1), np.float32), random.integers(0, 10, batch_size * steps)
model = keras.Sequential([keras.Input((28, 28, 1)), *MODELS[name](), layers.Dense(10)])
model.compile(optimizer, keras.losses.SparseCategoricalCrossentropy(from_logits=True), metrics=["accuracy"])
ends = []  # of each step, so that neither tracing nor setting up the data is counted
timer = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: ends.append(time.perf_counter()))
model.fit(x, y, batch_size, callbacks=[timer], verbose=0)
print((ends[-1] - ends[4]) / (steps - 5) * 1000)
