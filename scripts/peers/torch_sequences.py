"""Milliseconds per step in PyTorch, on the batches and settings that scripts/sequence_speed.py saved.

The work is the same as ours: model, dropout, loss, clipping, optimizer and moving average. Both directions
run on padded batches, the fast way, since packed sequences do not use oneDNN. Trees go one at a time.
"""

import json
import sys
import time
from types import SimpleNamespace

import numpy as np
import torch
from torch import nn
from torch.nn import functional

job = np.load(sys.argv[1])
c = SimpleNamespace(**json.loads(str(job["settings"])))
drop = nn.Dropout(c.dropout)


def trim(ids):
    return ids[:, : max(1, int((ids.reshape(*ids.shape[:2], -1)[..., 0] > 0).sum(1).max()))].long()


def entropy(logits, ids, padding=-100):
    return functional.cross_entropy(
        logits.flatten(0, -2), ids.flatten().long(), ignore_index=padding, label_smoothing=c.label_smoothing,
        reduction=c.loss_reduction,
    )  # fmt: skip


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(c.words, c.embedding_size)
        sizes = zip([c.embedding_size, *(2 * n for n in c.hidden_units)], c.hidden_units, strict=False)
        self.layers = nn.ModuleList(nn.ModuleList(nn.LSTM(a, b, batch_first=True) for _ in "fb") for a, b in sizes)
        self.width = 2 * c.hidden_units[-1]

    def forward(self, text):
        text = trim(text)
        present = text[..., 0] > 0
        steps = torch.arange(text.shape[1])
        turn = torch.where(present, present.sum(1, keepdim=True) - 1 - steps, steps)
        rows, x = torch.arange(len(text))[:, None], self.embedding(text).sum(2)
        if c.task == "classification":
            x = functional.dropout1d(x, c.dropout / 2)  # whole tokens
        for forward, backward in self.layers:
            x = drop(x)
            x = torch.cat([forward(x)[0], backward(x[rows, turn])[0][rows, turn]], -1)
        return x, present


class Classifier(Encoder):
    def __init__(self):
        super().__init__()
        self.output = nn.Linear(self.width, c.outputs)

    def loss(self, batch):
        x, present = self(batch["text"])
        if c.task == "tagging":
            return entropy(self.output(drop(x)), batch["target"][:, : x.shape[1]], padding=-2)
        return entropy(self.output(drop(x.masked_fill(~present[..., None], -1e9).amax(1))), batch["target"])


class Seq2Seq(Encoder):
    def __init__(self):
        super().__init__()
        units, depth = c.hidden_units[-1], len(c.hidden_units)
        self.previous = nn.Embedding(c.outputs, c.embedding_size)
        self.decoder = nn.LSTM(c.embedding_size, units, depth, batch_first=True, dropout=c.dropout * (depth > 1))
        self.bridge = nn.Linear(self.width, 2 * depth * units)
        self.keys, self.values = (nn.Linear(self.width, units, bias=False) for _ in "kv")
        self.combine, self.output = nn.Linear(units, units), nn.Linear(units, c.outputs)

    def loss(self, batch):
        (memory, present), target = self(batch["text"]), trim(batch["target"])
        memory = drop(memory)
        state = self.bridge((memory * present[..., None]).sum(1) / present.sum(1, keepdim=True)).tanh()
        state = state.view(len(memory), 2, -1, c.hidden_units[-1]).permute(1, 2, 0, 3).contiguous()
        h = drop(self.decoder(drop(self.previous(functional.pad(target[:, :-1], (1, 0), value=2))), tuple(state))[0])
        attended = functional.scaled_dot_product_attention(h, self.keys(memory), self.values(memory), present[:, None])
        return entropy(self.output(drop((self.combine(h) + attended).tanh())), target, padding=0)


class LanguageModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.state = nn.Embedding(c.words, c.embedding_size), None
        self.lstm = nn.LSTM(
            c.embedding_size, c.hidden_units[0], len(c.hidden_units), batch_first=True, dropout=c.dropout
        )
        self.output = nn.Linear(c.hidden_units[0], c.words)

    def loss(self, batch):
        x, state = self.lstm(drop(self.embedding(batch["text"][..., 0])), self.state)
        self.state = tuple(part.detach() for part in state)
        return entropy(self.output(drop(x)), batch["target"], padding=0)


class Series(nn.Module):
    def __init__(self):
        super().__init__()
        layers = []
        for before, after in zip([1, *c.filters], c.filters, strict=False):
            layers += [
                nn.Conv1d(before, after, c.kernel_size, padding="same"),
                nn.ReLU(),
                nn.MaxPool1d(2, ceil_mode=True),
            ]
        head = [nn.LazyLinear(c.hidden_units[0]), nn.ReLU(), drop, nn.Linear(c.hidden_units[0], c.outputs)]
        self.stack = nn.Sequential(*layers, nn.Flatten(), *head)
        self.stack(torch.zeros(1, 1, job["series"].shape[2]))

    def loss(self, batch):
        return entropy(self.stack(batch["series"].transpose(1, 2)), batch["target"])


class Trees(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.units = nn.Embedding(c.words, c.embedding_size), c.hidden_units[0]
        self.word, self.children_of = (
            nn.Linear(c.embedding_size, 5 * self.units),
            nn.Linear(2 * self.units, 5 * self.units),
        )
        self.output = nn.Linear(self.units, c.outputs)

    def node(self, inputs, depths, outputs):
        """The next node in bracket order, with all below it."""
        place, below = len(outputs), []
        outputs.append(None)
        while len(outputs) < len(depths) and depths[len(outputs)] > depths[place]:
            below.append(self.node(inputs, depths, outputs))
        z = inputs[place] + self.children_of(torch.cat([h for h, _ in below])) if below else inputs[place]
        i, g, o, *forget = z.chunk(5)
        memory = i.sigmoid() * g.tanh() + sum(f.sigmoid() * m for f, (_, m) in zip(forget, below, strict=False))
        outputs[place] = o.sigmoid() * memory.tanh()
        return outputs[place], memory

    def loss(self, batch):
        present, states = batch["tree"][..., 0] > 0, []
        inputs = self.word(drop(self.embedding(batch["tree"][present][:, 0]))).split(present.sum(1).tolist())
        for own, tree, kept in zip(inputs, batch["tree"], present, strict=True):
            self.node(own.unbind(), tree[kept, 1].tolist(), outputs := [])
            states += outputs
        return entropy(self.output(drop(torch.stack(states))), batch["nodes"][present])


by_input = {"tree": Trees, "series": Series}
model = next((by_input[name] for name in job if name in by_input), None)
model = (model or {"seq2seq": Seq2Seq, "language_model": LanguageModel}.get(c.task, Classifier))()
weights = list(model.parameters())
averages = [weight.detach().clone() for weight in weights]
optimizer = (torch.optim.SGD if c.optimizer == "sgd" else torch.optim.Adam)(weights, c.learning_rate, fused=True)
arrays, ends = {name: torch.from_numpy(job[name]) for name in job if name != "settings"}, []
for step in range(len(arrays["target"])):
    optimizer.zero_grad()
    model.loss({name: array[step] for name, array in arrays.items()}).backward()
    if c.clip_norm:
        nn.utils.clip_grad_norm_(weights, c.clip_norm, foreach=True)
    optimizer.step()
    if c.moving_average_decay:
        with torch.no_grad():
            torch._foreach_lerp_(averages, weights, 1 - c.moving_average_decay)
    ends.append(time.perf_counter())
print((ends[-1] - ends[0]) / (len(ends) - 1) * 1000)
