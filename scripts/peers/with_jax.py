"""JAX with optax: `jit` compiles a step, and `scan` a loop of them. See job.py."""

import time

import jax
import jax.numpy as jnp
import job
import numpy as np
import optax
from jax import lax


class Network:
    """The layers. A weight that is not yet in `weights` is drawn, so one abstract pass makes them all."""

    def __init__(self, c, weights, key=None):
        self.c, self.weights, self.key, self.dtype = c, weights, key, jnp.dtype(c.precision)

    def weight(self, name, shape, start):
        if name not in self.weights:
            self.weights[name] = start(np.random.default_rng([self.c.seed, len(self.weights)]), shape).astype("float32")
        return jnp.asarray(self.weights[name])

    def product(self, x, kernel):
        return (x.astype(self.dtype) @ kernel.astype(self.dtype)).astype("float32")

    def dense(self, name, x, units, bias=True):
        y = self.product(x.reshape(-1, x.shape[-1]), self.weight(name, (x.shape[-1], units), xavier))
        return (y + self.weight(f"{name}/bias", units, zeros) if bias else y).reshape(*x.shape[:-1], units)

    def convolve(self, name, x, filters):
        """Pooling before the bias and ReLU is the same function, and less work."""
        kernel = self.weight(name, (self.c.kernel_size, self.c.kernel_size, x.shape[-1], filters), xavier)
        x, kernel = x.astype(self.dtype), kernel.astype(self.dtype)
        x = lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
        x = x.reshape(len(x), x.shape[1] // 2, 2, x.shape[2] // 2, 2, filters).max((2, 4))
        return jax.nn.relu(x + self.weight(f"{name}/bias", filters, zeros))

    def embed(self, name, ids, words):
        return self.weight(name, (words, self.c.embedding_size), normal)[ids].sum(2)

    def drop(self, x, rate=None, shape=None):
        rate = self.c.dropout if rate is None else rate
        if self.key is None or not rate:
            return x
        self.key, key = jax.random.split(self.key)
        return x * jax.random.bernoulli(key, 1 - rate, shape or x.shape) / (1 - rate)

    def lstm(self, name, x, units, state=None):
        """The inputs' product is taken for all steps at once. Returns every output, and the last (h, memory)."""
        recurrent = self.weight(f"{name}/recurrent", (units, 4 * units), orthogonal)

        def step(state, z):
            i, f, g, o = jnp.split(z + self.product(state[0], recurrent), 4, axis=1)
            memory = jax.nn.sigmoid(f + 1) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(memory)
            return (h, memory), h

        state = state or (jnp.zeros((len(x), units)),) * 2
        state, outputs = lax.scan(step, state, self.dense(name, x.swapaxes(0, 1), 4 * units))
        return outputs.swapaxes(0, 1), state

    def encode(self, text):
        present, steps = text[..., :1] > 0, jnp.arange(text.shape[1])
        turn = jnp.where(present[..., 0], present.sum(1) - 1 - steps, steps)
        rows, x = jnp.arange(len(text))[:, None], self.embed("embedding", text, self.c.words)
        if self.c.kind == "text":
            x = self.drop(x, self.c.dropout / 2, present.shape)  # whole tokens
        for n, units in enumerate(self.c.hidden_units):
            x = self.drop(x)
            backward = self.lstm(f"backward{n}", x[rows, turn], units)[0][rows, turn]
            x = jnp.concatenate([self.lstm(f"forward{n}", x, units)[0], backward], -1)
        return x, present

    # One method for each kind of job: what the output layer reads.

    def array(self, x):
        c = self.c
        x = (x.astype("float32") - c.mean) * (1 / c.deviation)
        if c.model == "lstm":
            return self.lstm("lstm", x.reshape(*x.shape[:2], -1), c.hidden_units[0])[1][0]
        for n, filters in enumerate(c.filters if c.model == "cnn" else ()):
            x = self.convolve(f"convolution{n}", x, filters)
        x = x.reshape(len(x), -1)
        for n, units in enumerate(() if c.model == "softmax" else c.hidden_units):
            x = self.drop(getattr(jax.nn, c.activation)(self.dense(f"dense{n}", x, units)))
        return x

    def text(self, text):
        x, present = self.encode(text)
        return self.drop(jnp.where(present, x, -1e9).max(1))

    def tagging(self, text):
        return self.drop(self.encode(text)[0])

    def seq2seq(self, text, previous):
        (memory, present), (units,) = self.encode(text), self.c.hidden_units
        memory = self.drop(memory)
        state = jnp.tanh(self.dense("bridge", (memory * present).sum(1) / present.sum(1), 2 * units))
        x = self.drop(self.embed("previous", previous[..., None], self.c.outputs))
        h = self.drop(self.lstm("decoder", x, units, tuple(jnp.split(state, 2, axis=1)))[0])
        keys, values = (self.dense(name, memory, units, bias=False) for name in ("keys", "values"))
        scores = jnp.where(present.mT, self.product(h, keys.mT) * units**-0.5, -1e9)
        return self.drop(jnp.tanh(self.dense("combine", h, units) + self.product(jax.nn.softmax(scores), values)))

    def language_model(self, text):
        x = self.drop(self.embed("embedding", text, self.c.words))
        for n, units in enumerate(self.c.hidden_units):
            x, self.carry[n] = self.lstm(f"lstm{n}", x, units, self.carry.get(n))
            x = self.drop(x)
        return x

    def __call__(self, inputs, carry=()):
        self.carry = dict(carry)
        return self.dense("output", getattr(self, self.c.kind)(*inputs), self.c.outputs), self.carry


def xavier(random, shape):
    return random.uniform(-1, 1, shape) * np.sqrt(6 / (np.prod(shape[:-2]) * sum(shape[-2:])))


def orthogonal(random, shape):
    return np.linalg.qr(random.normal(size=shape[::-1]))[0].T


def normal(random, shape):
    return random.normal(0, 0.1, shape)


def zeros(random, shape):
    return np.zeros(shape)


class Peer:
    bucketed = True

    def __init__(self, c, variant, batch):
        self.c, self.scans, weights, rate = c, variant == "scan", {}, c.learning_rate
        _, carry = jax.eval_shape(Network(c, weights), batch[0])
        self.parameters = sum(weight.size for weight in weights.values())
        if c.lr_schedule == "linear":
            ramps = (
                optax.linear_schedule(0, rate, c.warmup_steps),
                optax.linear_schedule(rate, 0, c.max_steps - c.warmup_steps),
            )
            rate = optax.join_schedules(ramps, [c.warmup_steps])
        clip = optax.clip_by_global_norm(c.clip_norm) if c.clip_norm else optax.identity()
        self.optimizer = optax.chain(clip, getattr(optax, c.optimizer)(rate))
        carry = jax.tree.map(lambda part: np.zeros(part.shape, part.dtype), carry)
        self.state = jax.device_put((weights, jax.jit(self.optimizer.init)(weights), carry, np.int32(0)))
        self.one = jax.jit(self.step, donate_argnums=0)
        self.many = jax.jit(lambda state, batches: lax.scan(self.step, state, batches), donate_argnums=0)
        self.likeliest = jax.jit(lambda weights, inputs: Network(c, weights)(inputs)[0].argmax(-1))

    def loss(self, weights, carry, key, inputs, y):
        logits, carry = Network(self.c, weights, key)(inputs, carry)
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, y.clip(0))
        if smoothing := self.c.label_smoothing:
            losses = (1 - smoothing) * losses + smoothing * (jax.nn.logsumexp(logits, -1) - logits.mean(-1))
        return (losses * (y >= 0)).sum() / (1 if self.c.loss_reduction == "sum" else (y >= 0).sum()), carry

    def step(self, state, batch):
        weights, moments, carry, count = state
        key = jax.random.fold_in(jax.random.key(self.c.seed), count)
        (loss, carry), gradients = jax.value_and_grad(self.loss, has_aux=True)(weights, carry, key, *batch)
        updates, moments = self.optimizer.update(gradients, moments)
        return (optax.apply_updates(weights, updates), moments, carry, count + 1), loss

    def load(self, batches):
        return jax.device_put([jax.tree.map(lambda *parts: np.stack(parts), *batches)] if self.scans else batches)

    def train(self, batches, passes):
        losses, started = [], time.perf_counter()
        for batch in batches * passes:
            self.state, loss = (self.many if self.scans else self.one)(self.state, batch)
            losses.append(loss)
        jax.block_until_ready(self.state)
        seconds = time.perf_counter() - started
        return float(np.mean(jax.device_get(losses))), seconds

    def predict(self, inputs):
        return np.asarray(self.likeliest(self.state[0], inputs))


if __name__ == "__main__":
    job.main(Peer)
