"""What TensorBoard reads: event files, and the contents of each of its tabs."""
