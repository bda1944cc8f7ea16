"""What a run leaves on disk: its folder, checkpoints, TensorBoard events and exports."""
