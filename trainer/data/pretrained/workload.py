"""Counts what a pretrained model will cost on a data set, before its tokenizer is loaded."""

from trainer.config.encoders import ENCODERS
from trainer.config.finetuning import Workload
from trainer.data.dataset import Dataset
from trainer.data.pretrained import suitability
from trainer.data.pretrained.folder import ModelFolder
from trainer.data.splits import present
from trainer.data.words import count

PIECES_PER_WORD = 1.15  # and per sign of punctuation


def of(data: Dataset, image_size: tuple[int, int] | None, on_gpu: bool) -> Workload:
    model, train = data.pretrained, data.train
    assert model is not None
    block = largest = filled = 0.0
    for name in (name for name, entry in data.inputs.encoders.items() if ENCODERS[entry].pretrained):
        column = train.table.columns[name]
        if column.levels is None:
            each = [model.image_operations(model.size_for(column.values.shape[1:3], bool(image_size)))]
            longest = each[0]
        else:
            each = [_text_operations(model, text) for text in suitability.sample(train, name) or [""]]
            longest = _text_operations(model, max(column.levels.tolist(), key=len, default=""))
        share = float(present(column)[train.rows].mean()) or 1 / len(train)
        block, largest, filled = block + share * sum(each) / len(each), largest + longest, max(filled, share)
    held_out = sum(map(len, data.splits.values())) - len(train)
    return Workload(
        model.name, str(model.path), model.architecture.reads, model.depth, block, largest, filled, held_out, on_gpu
    )


def _text_operations(model: ModelFolder, text: str) -> float:
    tokens = PIECES_PER_WORD * count(text, "word") + 2
    return float(tokens * model.token_operations(min(tokens, model.most_tokens)))
