"""A `Goal` on a sequential draw, for answers that are given in its order."""

import numpy as np

from aml_compact_pipeline.estimation import Entrant, Goal, Question, describe_sample


class Watch:
    def __init__(self, cases):
        cases = cases.sort_values("order", ignore_index=True)
        self.question = Question(cases, describe_sample(cases))
        self.least, self.total = self.question.looks[0], len(cases)

    def entrant(self, flags, failed=None, fixed=False):
        flags = np.atleast_2d(flags)
        marks = flags, np.zeros_like(flags) if failed is None else failed
        padded = (np.pad(each, [(0, 0), (0, self.total - each.shape[1])]) for each in marks)
        return Entrant(*padded, np.arange(self.total) < flags.shape[1], "fixed" if fixed else None)

    def look(self, own, rival=None):
        """Each predictor is the arguments of `entrant`."""
        return Goal(self.question, rival=rival and self.entrant(*rival)).look(self.entrant(*own))

    def outlook(self, own, width=None, rival=None):
        return Goal(self.question, width, rival and self.entrant(*rival)).outlook(self.entrant(*own))


def seen(flags, failed=None, fixed=False):
    return flags, failed, fixed
