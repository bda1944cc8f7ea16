"""From files to arrays: readers, splits, the column spec and the order of batches."""
