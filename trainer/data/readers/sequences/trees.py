"""Bracketed trees: `(LABEL child child ...)`, where a child is a word or a tree. One may span lines."""

import re

import numpy as np

from trainer.config.errors import InputError
from trainer.data.readers import columns
from trainer.data.readers.sequences import rows
from trainer.data.readers.tables.spelling import clean
from trainer.data.table import ReadOptions, Table

NO_LABEL = ("", "_", "?")


def looks_like(head: list[str]) -> bool:
    lines = [line for line in head if line.strip()]
    text = "\n".join(lines).lstrip()
    opens = re.match(r"\( ?[^\s()]*\s*(\(|[^()]+\)\s*(\(|$))", text)
    return bool(opens) and sum(line.lstrip()[0] in "()" for line in lines) > 0.8 * len(lines)


def fault(tree: str) -> str | None:
    """What is wrong with one tree, if anything."""
    depths = np.cumsum([1 if bracket == "(" else -1 for bracket in re.findall("[()]", tree)])
    if not tree.startswith("("):
        return "does not start with a bracket"
    if depths[-1] != 0:
        return f"has {abs(depths[-1])} more {'opening' if depths[-1] > 0 else 'closing'} brackets than the other kind"
    if depths[:-1].min() < 1 or not tree.endswith(")"):
        return "goes on after its root's bracket closes"
    return "has a node with no word or child" if re.search(r"\([^ ()]* ?\)", tree) else None


def read(source: str, lines: rows.Lines, options: ReadOptions) -> Table:
    """A line that starts with an opening bracket starts a new tree."""
    found: list[tuple[str, list[str]]] = []
    unclosed = 0
    for place, line in lines:
        if words := re.findall("[^ \t]+", line):
            if not (unclosed > 0 and line[0] in " \t)"):
                found.append((place, []))
                unclosed = 0
            found[-1][1].extend(words)
            unclosed += line.count("(") - line.count(")")
    trees = [re.sub(r"\( (?=[^(])", "(", " ".join(words)) for _, words in found]
    if options.spec and options.spec.one_text:  # trees to predict are cleaned alike, wherever they come from
        trees = list(map(clean, trees))
    for (place, _), tree in zip(found, trees, strict=True):
        if problem := fault(tree):
            raise InputError(
                f"{place}: the tree {problem}. Fix its brackets, and write a bracket in a word as -LRB- or -RRB-."
            )
    roots = [
        re.split("[ ()]", tree.lstrip("( "))[0] for tree in trees
    ]  # a treebank's unlabelled outer brackets are skipped
    labels = columns.coded(np.arange(len(trees)), [None if root in NO_LABEL else root for root in roots])
    return rows.table(
        source, {"tree": rows.text_column(trees), "label": labels}, "tree", "classification", "label", trees=True
    )
