"""Measurements and launchers. Run each from the project's root, as in `python -m scripts.benchmark`."""
