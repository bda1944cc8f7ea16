"""One function per command, which puts the parts together.

TensorFlow takes seconds to load, so each function checks all that it can before `runtime.load()`, and
imports what needs TensorFlow after it.
"""
