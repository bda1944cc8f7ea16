"""The flags of TF-Slim's train_image_classifier.py that have another name here, or none."""

from collections.abc import Collection

# Slim's name -> (ours, what else to know). docs/from-tf1.md shows these rows.
FLAGS: dict[str, tuple[str | None, str]] = {
    "train_dir": ("logdir", ""),
    "dataset_name": ("data", ""),
    "dataset_dir": ("data", ""),
    "dataset_split_name": ("data", "Splits are found by their names, or drawn."),
    "model_name": ("model", "Slim's networks are not included."),
    "train_image_size": ("image_size", ""),
    "preprocessing_name": ("augment", "Pixels are standardized without it."),
    "max_number_of_steps": ("max_steps", ""),
    "learning_rate_decay_type": ("lr_schedule", "Write constant for fixed, and linear for polynomial."),
    "learning_rate_decay_factor": ("decay_rate", ""),
    "num_epochs_per_decay": ("decay_steps", "It counts steps, not epochs."),
    "warmup_epochs": ("warmup_steps", "It counts steps, not epochs."),
    "log_every_n_steps": ("log_every", ""),
    "save_summaries_secs": ("log_every", "It counts steps, not seconds."),
    "checkpoint_path": ("init_from", "It takes a run folder, not a TF1 checkpoint."),
    "ignore_missing_vars": ("checkpoint_exclude_scopes", "Name the layers to leave out."),
    "num_clones": ("device", "List the devices, as in gpu:0,gpu:1."),
    "clone_on_cpu": ("virtual_devices", "Add --strategy=mirrored."),
    "num_readers": ("threads", ""),
    "num_preprocessing_threads": ("threads", ""),
    "master": ("strategy", "With multi_worker, TF_CONFIG lists the workers."),
    "worker_replicas": ("strategy", "With multi_worker, TF_CONFIG lists the workers."),
    "num_ps_tasks": (None, "There are no parameter servers: each worker holds the weights."),
    "sync_replicas": (None, "Replicas are always in step."),
    "replicas_to_aggregate": (None, "Every replica's gradient counts in every step."),
    "labels_offset": (None, "The classes are the labels that the data has."),
    "use_grayscale": (None, "Images have one channel if every training file is grey."),
    "quantize_delay": (None, "There is no quantized training."),
}


def advice(name: str, known: Collection[str], prefix: str = "--") -> str | None:
    """The end of a message about an unknown name, if it is Slim's and what replaces it is among `known`."""
    if name not in FLAGS:
        return None
    ours, note = FLAGS[name]
    if ours is None:
        return f"It is TF-Slim's; remove it. {note}"
    return f"It is TF-Slim's; use {prefix}{ours}. {note}".strip() if ours in known else None
