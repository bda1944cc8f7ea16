"""The encoders, with what must be known of each before TensorFlow loads."""

from dataclasses import dataclass


@dataclass(frozen=True)
class EncoderEntry:
    implementation: str  # its subclass of `Encoder`, as MODULE:CLASS in trainer.encoders
    modality: str = "table"  # whose recipes suit it; an image or an array goes by its shape instead
    text: bool = False  # whether it tokenizes, which makes examples differ in length
    joint: bool = False  # whether one encoder takes all such columns, rather than one each
    pretrained: str | None = None  # the kind of column that its pretrained model reads, if it has one
    finetuned: str | None = None  # the entry that takes its place when that model trains


# A column gets the encoder named after its kind, unless the task or the model asks for another.
ENCODERS = {
    "number": EncoderEntry("numbers:Numbers", joint=True),
    "date": EncoderEntry("numbers:Numbers", joint=True),
    "category": EncoderEntry("categories:Categories", joint=True),
    "boolean": EncoderEntry("categories:Categories", joint=True),
    "labels": EncoderEntry("label_sets:MultiHot"),
    "image": EncoderEntry("arrays:ImageEncoder"),
    "array": EncoderEntry("arrays:ArrayEncoder"),
    "vector": EncoderEntry("arrays:ArrayEncoder"),
    "text": EncoderEntry("text:TextEncoder", "text", text=True),
    "ngrams": EncoderEntry("ngrams:NgramEncoder", "text", text=True),
    "keywords": EncoderEntry("keywords:Keywords"),
    "series": EncoderEntry("series:SeriesEncoder", "series", joint=True),
    "words": EncoderEntry("text:WordEncoder", "text", text=True),
    "prompt": EncoderEntry("text:PromptEncoder", "text", text=True),
    "tree": EncoderEntry("trees:TreeEncoder", "tree", text=True),
    "past": EncoderEntry("windows:PastEncoder", joint=True),
    "known": EncoderEntry("windows:KnownEncoder", joint=True),
    "static": EncoderEntry("windows:StaticEncoder", joint=True),
    "calendar": EncoderEntry("windows:CalendarEncoder"),
    "pretrained_image": EncoderEntry("frozen:FrozenImageEncoder", pretrained="image", finetuned="finetuned_image"),
    "pretrained_text": EncoderEntry("frozen:FrozenTextEncoder", pretrained="text", finetuned="finetuned_text"),
    "pretrained_words": EncoderEntry("finetuned:FinetunedWordEncoder", pretrained="text"),
    "finetuned_image": EncoderEntry("finetuned:FinetunedImageEncoder", pretrained="image"),
    "finetuned_text": EncoderEntry("finetuned:FinetunedTextEncoder", joint=True, pretrained="text"),
}
# The encoders that a pretrained model stands in for.
PRETRAINED = {"image": "pretrained_image", "text": "pretrained_text", "words": "pretrained_words"}
