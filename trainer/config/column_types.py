"""The kinds that a table's column can have, which are the choices of --column_types."""

# Each kind's module in trainer.data.readers.kinds. A column gets the first kind whose module's `infer` accepts it.
COLUMN_TYPES = {
    "labels": "label_sets",
    "vector": "vectors",
    "number": "numbers",
    "date": "dates",
    "boolean": "booleans",
    "image": "image_paths",
    "text": "texts",
    "category": "categories",
}
