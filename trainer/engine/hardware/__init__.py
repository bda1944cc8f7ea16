"""Where a step runs: the machine, the plan, its devices, and the workers of a cluster."""
