"""`transformers` on PyTorch, on a job of scripts/pretrained_quality.py.

python with_transformers.py race|encode|step JOB.json OPTIONS     OPTIONS is JSON, with the function's arguments
"""

import ctypes
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image

BATCH = 32


class Job:
    def __init__(self, path, model):
        self.splits = json.loads(Path(path).read_text())
        self.images, self.name = self.splits["images"], model
        self.classes = sorted(set(self.splits["train"][1]))
        if self.images:
            described = json.loads(Path(transformers.utils.cached_file(model, "preprocessor_config.json")).read_text())
            self.mean, self.deviation = (torch.tensor(described[it]) for it in ("image_mean", "image_std"))
        else:
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(model)

    def rows(self, split):
        return [(it, self.classes.index(label)) for it, label in zip(*self.splits[split], strict=True)]

    def inputs(self, rows):
        if not self.images:
            return dict(self.tokenizer([text for text, _ in rows], padding=True, truncation=True, return_tensors="pt"))
        pixels = np.stack([Image.open(path).convert("RGB").resize((224, 224), Image.BILINEAR) for path, _ in rows])
        return {"pixel_values": ((torch.tensor(pixels) / 255 - self.mean) / self.deviation).permute(0, 3, 1, 2)}

    def batch(self, rows):
        return self.inputs(rows) | {"labels": torch.tensor([label for _, label in rows])}

    def by_length(self, rows, size=BATCH):
        if not self.images:
            lengths = list(map(len, self.tokenizer([text for text, _ in rows])["input_ids"]))
            rows = [rows[position] for position in np.argsort(lengths)]
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def classifier(self, **options):
        kind = "AutoModelForImageClassification" if self.images else "AutoModelForSequenceClassification"
        return getattr(transformers, kind).from_pretrained(self.name, num_labels=len(self.classes), **options)


def race(job, started, marks, score):
    """The Trainer's own defaults. Prints the test accuracy at each of the `marks`, until it reaches `score`."""
    model, reached = job.classifier(), []

    def accuracy():
        model.eval()
        with torch.inference_mode():
            batches = map(job.batch, job.by_length(job.rows("test")))
            right = [model(**batch).logits.argmax(1) == batch["labels"] for batch in batches]
        model.train()
        return torch.cat(right).float().mean().item()

    class Scoring(transformers.TrainerCallback):
        stopped = 0.0  # the seconds that scoring took

        def on_step_end(self, arguments, state, control, **_):
            now = time.time()
            if now - started - self.stopped >= marks[len(reached)] or state.global_step == state.max_steps:
                reached.append((now - started - self.stopped, accuracy()))
                self.stopped += time.time() - now
                control.should_training_stop = reached[-1][1] >= score or len(reached) == len(marks)

    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(folder, save_strategy="no", remove_unused_columns=False)
        transformers.Trainer(model, arguments, job.batch, job.rows("train"), callbacks=[Scoring()]).train()
    return json.dumps(reached)


def encode(job, count):
    """Examples per second, in batches of one length. Images are decoded beforehand."""
    model, rows = transformers.AutoModel.from_pretrained(job.name).eval(), job.rows("train")
    for part in (rows[count : count * 5 // 4], rows[:count]):
        decoded = [job.inputs(batch) for batch in job.by_length(part, 8)] if job.images else None
        started = time.perf_counter()
        with torch.inference_mode():
            for inputs in decoded or map(job.inputs, job.by_length(part, 64)):
                model(**inputs).last_hidden_state.mean(1)
    return count / (time.perf_counter() - started)


def step(job, blocks, steps, precision):
    """Examples per second as trainer fine-tunes: the top blocks alone, no dropout, batches of one length."""
    model = job.classifier(hidden_dropout_prob=0, attention_probs_dropout_prob=0).train()
    model.base_model.requires_grad_(False)
    model.base_model.encoder.layer[-blocks:].requires_grad_(True)
    optimizer = torch.optim.Adam([it for it in model.parameters() if it.requires_grad], 1e-4, fused=True)
    random, rows = np.random.default_rng(0), job.rows("train")
    pool = job.by_length([rows[position] for position in random.permutation(len(rows))[: steps * BATCH]])
    batches = list(map(job.batch, pool))
    for part in (batches[:2], batches):
        started = time.perf_counter()
        for batch in part:
            with torch.autocast("cpu", enabled=precision == "bfloat16"):
                loss = model(**batch).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
    return steps * BATCH / (time.perf_counter() - started)


def main():
    command, path, options = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
    if command != "race" and sys.platform == "linux":  # trainer's allocator settings
        for option, size in ((-3, 32 << 20), (-1, 256 << 20), (-2, 64 << 20)):
            ctypes.CDLL(None).mallopt(option, size)
    print({"race": race, "encode": encode, "step": step}[command](Job(path, options.pop("model")), **options))


if __name__ == "__main__":
    main()
