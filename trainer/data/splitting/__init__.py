"""Divides a table into splits whose scores new data would bear out, and checks splits against each other."""
