"""Update rules, learning-rate schedules and the moving average of the weights."""
