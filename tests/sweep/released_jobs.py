"""The code behind the folders in data/format_1, which version 0.2.0 wrote under Python 3.11."""

import tutelage as tl


class Settings:
    until = 10.0


@tl.rule
def scaled_hebb(unit, rate=1.0):
    return rate * unit.label


def last_error(problem):
    return tl.solve(problem, Settings.until).error[-1].item()


PROBLEM = tl.Problem(tl.Committee(), tl.Committee(), scaled_hebb(), tl.Overlaps(1.0, 0.0))
GRID = {"rule.rate": [0.5, 1.0, 2.0]}
