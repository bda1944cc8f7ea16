"""Prints the most GFLOP/s that large matrix products reach in PyTorch or NumPy, in the precision given."""

import sys
import timeit

import torch

best = 0
for side in (1024, 2048):
    a, b = torch.randn(2, side, side).to(getattr(torch, sys.argv[1]))
    for x, y in [(a, b), (a.numpy(), b.numpy())] if a.dtype == torch.float32 else [(a, b)]:
        seconds = min(timeit.repeat(lambda x=x, y=y: x @ y, number=1, repeat=8 * (2048 // side) ** 2))
        best = max(best, 2 * side**3 / seconds / 1e9)
print(best)
