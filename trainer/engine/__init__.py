"""Runs a model: the choice of devices and plan, the compiled step, and the loop around it."""
