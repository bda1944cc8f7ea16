"""Looks inside a run, for TensorBoard and the terminal. Nothing here changes a weight."""
