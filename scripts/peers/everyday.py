"""The obvious pandas, Keras and tf.data scripts for what trainer's other commands do.

    python everyday.py PACKAGES FUNCTION ARGUMENT...

Runs in trainer's environment, which must not have pandas. PACKAGES is the peers' site-packages folder. It joins the
path only after TensorFlow is loaded, which would otherwise import JAX and scikit-learn from there too.
"""

import json
import sys
from pathlib import Path

import numpy as np

BATCH = 4096
TEXT_BATCH = 256


def load_pandas():
    sys.path.append(sys.argv[1])
    import pandas

    return pandas


def save_models(table, texts, folder):
    """Not timed, and not trained: a prediction takes as long with any weights."""
    import keras
    from keras import layers

    pd = load_pandas()
    frame = pd.read_csv(table).drop(columns="y")
    numbers = frame.select_dtypes("number")
    levels = {name: sorted(frame[name].unique()) for name in frame if name not in numbers}
    inputs = [keras.Input([numbers.shape[1]]), *(keras.Input([], dtype="int32") for _ in levels)]
    parts = [layers.Normalization(mean=numbers.mean().tolist(), variance=numbers.var().tolist())(inputs[0])]
    for ids, size in zip(inputs[1:], (len(known) + 1 for known in levels.values()), strict=True):
        parts.append(keras.ops.one_hot(ids, size) if size <= 128 else layers.Embedding(size, 16)(ids))
    x = layers.Dense(128, "relu")(layers.Dense(256, "relu")(layers.Concatenate()(parts)))
    keras.Model(inputs, layers.Dense(2, "softmax")(x)).save(f"{folder}/table.keras")
    Path(folder, "levels.json").write_text(json.dumps(levels))

    tokens = layers.TextVectorization()
    tokens.adapt(pd.read_csv(texts)["text"].tolist())
    stack = [
        layers.Embedding(tokens.vocabulary_size(), 64),
        layers.Bidirectional(layers.LSTM(64, return_sequences=True)),
        layers.GlobalMaxPooling1D(),
        layers.Dense(2, "softmax"),
    ]
    keras.Sequential([keras.Input([], dtype="string"), tokens, *stack]).save(f"{folder}/texts.keras")


def write_answers(pd, probabilities, output):
    answers = {"prediction": np.array(["high", "low"])[probabilities.argmax(1)], "probability": probabilities.max(1)}
    pd.DataFrame(answers).to_csv(output, index=False)


def predict_table(folder, table, output):
    import keras

    pd = load_pandas()
    model, frame = keras.models.load_model(f"{folder}/table.keras"), pd.read_csv(table)
    levels = json.loads(Path(folder, "levels.json").read_text())
    ids = [pd.Index(known).get_indexer(frame[name]).astype("int32") + 1 for name, known in levels.items()]
    inputs = [frame.select_dtypes("number").to_numpy("float32"), *ids]
    write_answers(pd, model.predict(inputs, BATCH, verbose=0), output)


def predict_texts(folder, texts, output):
    import keras
    import tensorflow as tf

    pd = load_pandas()
    model = keras.models.load_model(f"{folder}/texts.keras")
    data = tf.data.Dataset.from_tensor_slices(pd.read_csv(texts)["text"].tolist()).batch(TEXT_BATCH)
    write_answers(pd, model.predict(data, verbose=0), output)


def convert(table, output):
    import tensorflow as tf

    frame = load_pandas().read_csv(table)
    with tf.io.TFRecordWriter(output) as writer:
        for row in frame.to_dict("records"):
            example = tf.train.Example()
            for name, value in row.items():
                if isinstance(value, str):
                    example.features.feature[name].bytes_list.value.append(value.encode())
                else:
                    example.features.feature[name].float_list.value.append(value)
            writer.write(example.SerializeToString())


def inspect(table):
    frame = load_pandas().read_csv(table)
    print(frame.dtypes, frame.head(3), frame.isna().sum(), frame.nunique(), frame["y"].value_counts())


def read_images(folder):
    import tensorflow as tf

    def decode(path):
        image = tf.io.decode_jpeg(tf.io.read_file(path), channels=3)
        return tf.cast(tf.image.resize(image, (64, 64), antialias=True), tf.uint8)

    paths = tf.data.Dataset.from_tensor_slices(sorted(map(str, Path(folder).glob("*/*.jpg"))))
    print(np.concatenate(list(paths.map(decode, tf.data.AUTOTUNE).batch(256).as_numpy_iterator())).shape)


if __name__ == "__main__":
    functions = save_models, predict_table, predict_texts, convert, inspect, read_images
    {function.__name__: function for function in functions}[sys.argv[2]](*sys.argv[3:])
