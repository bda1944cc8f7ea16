"""From files to arrays: readers, splits, the fitted schema and the order of batches."""
