"""Keras models built from settings, and the functional view of them that the engine trains."""
