"""BLEU, as sacreBLEU computes it, from counts that are taken once for each sentence."""

import re
from collections.abc import Sequence

import numpy as np

from trainer.data.table import Array
from trainer.heads.intervals import Estimate


def estimate(answers: Sequence[str], references: Sequence[str]) -> Estimate:
    """Its value is a share, which is shown from 0 to 100."""
    import sacrebleu

    sample = "".join(references[:200])
    unspaced = len(re.findall("[\u3040-\u9fff]", sample)) > len(sample) / 3
    metric = sacrebleu.BLEU(tokenize="zh" if unspaced else "13a", force=True)
    each = (metric.corpus_score([answer], [[wanted]]) for answer, wanted in zip(answers, references, strict=True))
    counts = np.array([[*one.counts, *one.totals, one.sys_len, one.ref_len] for one in each])
    *grams, given, wanted = totals = counts.sum(axis=0).tolist()
    value = metric.compute_bleu(grams[:4], grams[4:], given, wanted, metric.smooth_method).score / 100

    # The log of BLEU is the mean log of the four precisions, plus 1 - wanted / given if the answers are too short.
    shares: Array = counts / np.maximum(totals, 1)
    change = ((shares[:, :4] - shares[:, 4:8]) * (np.array(grams[:4]) > 0)).mean(axis=1)
    if 0 < given < wanted:
        change += wanted / given * (shares[:, 8] - shares[:, 9])
    return Estimate(value, value * change, shares[:, 9], max(wanted, 1), shown=lambda share: 100 * share)
