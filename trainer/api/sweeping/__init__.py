"""`trainer sweep`: `start` checks a `search`, the `study` hands out its points, and `trials` runs them."""
