"""The built-in rules, one to a file."""

from tutelage._committee.rules.adatron import AdaTron
from tutelage._committee.rules.ar_hebb import ARHebb
from tutelage._committee.rules.hebb import Hebb
from tutelage._committee.rules.rosenblatt import Rosenblatt
from tutelage._committee.rules.sgd import SGD

__all__ = ["SGD", "ARHebb", "AdaTron", "Hebb", "Rosenblatt"]
