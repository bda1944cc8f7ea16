"""Pretrained models as layers: `base` for what they share, and a module for each kind."""
