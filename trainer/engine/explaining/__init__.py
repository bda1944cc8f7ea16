"""Finds out why a model answers as it does, by changing its inputs. It needs nothing of a model but its answers."""
