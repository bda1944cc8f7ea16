"""PyTorch, as `eager` or with `compile`. See job.py.

Both directions of an LSTM run on padded batches, since packed sequences do not use oneDNN. torch.compile leaves
nn.LSTM to oneDNN too, and compiles what lies around it. Trees go one at a time.
"""

import time

import job
import numpy as np
import torch
from torch import nn
from torch.nn import functional

ACTIVATIONS = {"relu": nn.ReLU, "gelu": nn.GELU}


class Arrays(nn.Module):
    """Images and series."""

    def __init__(self, c):
        super().__init__()
        self.c, self.lstm, self.convolutions = c, None, nn.Sequential()
        (*sides, channels), hidden = c.shape, [] if c.model in ("softmax", "lstm") else c.hidden_units
        if c.model == "cnn":
            convolution, pool = (nn.Conv2d, nn.MaxPool2d) if len(sides) == 2 else (nn.Conv1d, nn.MaxPool1d)
            for filters in c.filters:  # pooling before ReLU is the same function, and less work
                block = convolution(channels, filters, c.kernel_size, padding=c.kernel_size // 2)
                self.convolutions.extend([block, pool(2, ceil_mode=True), nn.ReLU()])
                sides, channels = [(side + 1) // 2 for side in sides], filters
            self.convolutions.to(memory_format=torch.channels_last)
        width, self.head = int(np.prod(sides)) * channels, nn.Sequential()
        if c.model == "lstm":
            self.lstm, width = nn.LSTM(width // sides[0], c.hidden_units[0], batch_first=True), c.hidden_units[0]
        for units in hidden:
            self.head.extend([nn.Linear(width, units), ACTIVATIONS[c.activation](), nn.Dropout(c.dropout)])
            width = units
        self.head.append(nn.Linear(width, c.outputs))

    def forward(self, x):
        x = x.to(torch.float32, copy=True).sub_(self.c.mean).mul_(1 / self.c.deviation)
        if self.lstm is not None:
            return self.head(self.lstm(x.flatten(2))[1][0][-1])
        if self.c.model == "cnn":
            x = self.convolutions(x.movedim(-1, 1)).movedim(1, -1)
        return self.head(x.flatten(1))


class Encoder(nn.Module):
    def __init__(self, c):
        super().__init__()
        self.c, self.embedding, self.drop = c, nn.Embedding(c.words, c.embedding_size), nn.Dropout(c.dropout)
        sizes = zip([c.embedding_size, *(2 * n for n in c.hidden_units)], c.hidden_units, strict=False)
        self.layers = nn.ModuleList(nn.ModuleList(nn.LSTM(a, b, batch_first=True) for _ in "fb") for a, b in sizes)
        self.width = 2 * c.hidden_units[-1]

    def encode(self, text):
        present, steps = text[..., 0] > 0, torch.arange(text.shape[1])
        turn = torch.where(present, present.sum(1, keepdim=True) - 1 - steps, steps)
        turn = (turn + text.shape[1] * torch.arange(len(text))[:, None]).flatten()
        x = functional.embedding_bag(text.flatten(0, 1), self.embedding.weight, mode="sum").unflatten(0, present.shape)
        if self.c.kind == "text":
            x = functional.dropout1d(x, self.c.dropout / 2, self.training)  # whole tokens
        for forward, backward in self.layers:
            x = self.drop(x)
            x = torch.cat([forward(x)[0], turned(backward(turned(x, turn))[0], turn)], -1)
        return x, present


def turned(x, turn):
    return x.flatten(0, 1).index_select(0, turn).view(x.shape)


class Classifier(Encoder):
    """Of texts, or of their tokens."""

    def __init__(self, c):
        super().__init__(c)
        self.output = nn.Linear(self.width, c.outputs)

    def forward(self, text):
        x, present = self.encode(text)
        if self.c.kind == "text":
            x = x.masked_fill(~present[..., None], -1e9).max(1).values
        return self.output(self.drop(x))


class Seq2Seq(Encoder):
    def __init__(self, c):
        super().__init__(c)
        units, depth = c.hidden_units[-1], len(c.hidden_units)
        self.previous = nn.Embedding(c.outputs, c.embedding_size)
        self.decoder = nn.LSTM(c.embedding_size, units, depth, batch_first=True, dropout=c.dropout * (depth > 1))
        self.bridge = nn.Linear(self.width, 2 * depth * units)
        self.keys, self.values = (nn.Linear(self.width, units, bias=False) for _ in "kv")
        self.combine, self.output = nn.Linear(units, units), nn.Linear(units, c.outputs)

    def forward(self, text, previous):
        memory, present = self.encode(text)
        memory = self.drop(memory)
        state = self.bridge((memory * present[..., None]).sum(1) / present.sum(1, keepdim=True)).tanh()
        state = state.view(len(memory), 2, -1, self.decoder.hidden_size).permute(1, 2, 0, 3).contiguous()
        h = self.drop(self.decoder(self.drop(self.previous(previous)), (state[0], state[1]))[0])
        attended = functional.scaled_dot_product_attention(h, self.keys(memory), self.values(memory), present[:, None])
        return self.output(self.drop((self.combine(h) + attended).tanh()))


class LanguageModel(nn.Module):
    def __init__(self, c):
        super().__init__()
        units, depth = c.hidden_units[0], len(c.hidden_units)
        self.embedding, self.drop = nn.Embedding(c.words, c.embedding_size), nn.Dropout(c.dropout)
        self.lstm = nn.LSTM(c.embedding_size, units, depth, batch_first=True, dropout=c.dropout)
        self.state = tuple(torch.zeros(depth, c.batch_size, units) for _ in "hc")
        self.output = nn.Linear(units, c.words)

    def forward(self, text):
        x, state = self.lstm(self.drop(self.embedding(text[..., 0])), self.state)
        self.state = tuple(part.detach() for part in state)
        return self.output(self.drop(x))


class Trees(nn.Module):
    def __init__(self, c):
        super().__init__()
        units = c.hidden_units[0]
        self.embedding, self.drop = nn.Embedding(c.words, c.embedding_size), nn.Dropout(c.dropout)
        self.word, self.below = nn.Linear(c.embedding_size, 5 * units), nn.Linear(2 * units, 5 * units, bias=False)
        self.output = nn.Linear(units, c.outputs)

    def node(self, inputs, depths, outputs):
        """The next node in bracket order, with all below it."""
        place, below = len(outputs), []
        outputs.append(None)
        while len(outputs) < len(depths) and depths[len(outputs)] > depths[place]:
            below.append(self.node(inputs, depths, outputs))
        z = inputs[place] + self.below(torch.cat([h for h, _ in below])) if below else inputs[place]
        i, g, o, *forget = z.chunk(5)
        memory = i.sigmoid() * g.tanh() + sum(f.sigmoid() * m for f, (_, m) in zip(forget, below, strict=False))
        outputs[place] = o.sigmoid() * memory.tanh()
        return outputs[place], memory

    def forward(self, trees):
        present, states = trees[..., 0] > 0, []
        inputs = self.word(self.drop(self.embedding(trees[present][:, 0]))).split(present.sum(1).tolist())
        for own, tree, kept in zip(inputs, trees, present, strict=True):
            self.node(own.unbind(), tree[kept, 1].tolist(), outputs := [])
            states.append(torch.stack(outputs))
        return self.output(self.drop(nn.utils.rnn.pad_sequence(states, batch_first=True)))


MODELS = {
    "array": Arrays,
    "text": Classifier,
    "tagging": Classifier,
    "seq2seq": Seq2Seq,
    "language_model": LanguageModel,
    "tree": Trees,
}


@torch.no_grad()
def initialize(module):
    """As trainer and Keras do. An LSTM's second bias is redundant, so it stays at zero."""
    for name, weight in module.named_parameters(recurse=False):
        if isinstance(module, nn.Embedding):
            weight.normal_(0, 0.1)
        elif name.startswith("weight"):
            (nn.init.orthogonal_ if name.startswith("weight_hh") else nn.init.xavier_uniform_)(weight)
        else:
            weight.zero_().requires_grad_(not name.startswith("bias_hh"))
            if name.startswith("bias_ih"):
                weight.chunk(4)[1].fill_(1)


class Peer:
    bucketed = False

    def __init__(self, c, variant, batch):
        torch.manual_seed(c.seed)
        torch.set_flush_denormal(True)  # as TensorFlow and XLA do
        torch.set_num_threads(c.threads)
        self.c, self.model, self.step = c, MODELS[c.kind](c).apply(initialize), 0
        self.weights = [weight for weight in self.model.parameters() if weight.requires_grad]
        self.parameters = sum(weight.numel() for weight in self.weights)
        self.optimizer = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[c.optimizer](
            self.weights, c.learning_rate, fused=True
        )
        if variant == "compile":
            self.loss = torch.compile(self.loss, dynamic=c.ragged)

    def logits(self, inputs):
        with torch.autocast("cpu", enabled=self.c.precision == "bfloat16"):
            return self.model(*inputs).float()

    def loss(self, inputs, y):
        options = dict(ignore_index=-1, label_smoothing=self.c.label_smoothing, reduction=self.c.loss_reduction)
        return functional.cross_entropy(self.logits(inputs).flatten(0, -2), y.flatten(), **options)

    def load(self, batches):
        return [
            ([torch.from_numpy(x).contiguous() for x in inputs], torch.from_numpy(y).long()) for inputs, y in batches
        ]

    def train(self, batches, passes):
        c, total, started = self.c, 0, time.perf_counter()
        self.model.train()
        for inputs, y in batches * passes:
            self.step += 1
            if c.lr_schedule == "linear":
                share = min(self.step / c.warmup_steps, (c.max_steps + 1 - self.step) / (c.max_steps - c.warmup_steps))
                self.optimizer.param_groups[0]["lr"] = c.learning_rate * share
            loss = self.loss(inputs, y)
            loss.backward()
            if c.clip_norm:
                nn.utils.clip_grad_norm_(self.weights, c.clip_norm, foreach=True)
            self.optimizer.step()
            self.optimizer.zero_grad()
            total += loss.item()
        return total / (len(batches) * passes), time.perf_counter() - started

    @torch.inference_mode()
    def predict(self, inputs):
        self.model.eval()
        return self.logits([torch.from_numpy(x) for x in inputs]).argmax(-1).numpy()


if __name__ == "__main__":
    job.main(Peer)
