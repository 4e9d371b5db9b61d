"""The built-in learning rules. `tutelage.rule` makes one of your own."""

from tutelage._committee.rule import built_in_rules
from tutelage._committee.rules.adatron import AdaTron as AdaTron
from tutelage._committee.rules.ar_hebb import ARHebb as ARHebb
from tutelage._committee.rules.hebb import Hebb as Hebb
from tutelage._committee.rules.rosenblatt import Rosenblatt as Rosenblatt
from tutelage._committee.rules.sgd import SGD as SGD

# The imports above are for editors and type checkers. A rule that they lack is exported too.
_RULES = {rule.__name__: rule for rule in built_in_rules().values()}
globals().update(_RULES, __all__=sorted(_RULES))
