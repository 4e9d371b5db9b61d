"""The built-in learning rules. `tutelage.rule` makes one of your own."""

from tutelage._committee.rules.base import built_in_rules
from tutelage._committee.rules.built_in.adatron import AdaTron as AdaTron
from tutelage._committee.rules.built_in.ar_hebb import ARHebb as ARHebb
from tutelage._committee.rules.built_in.hebb import Hebb as Hebb
from tutelage._committee.rules.built_in.rosenblatt import Rosenblatt as Rosenblatt
from tutelage._committee.rules.built_in.sgd import SGD as SGD

# The imports above are for editors and type checkers. A rule that they lack is exported too.
_RULES = {rule.__name__: rule for rule in built_in_rules().values()}
globals().update(_RULES, __all__=sorted(_RULES))
