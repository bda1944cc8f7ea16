def log_placement(learner, step):
    pass


def profile(learner, step, events):
    pass
