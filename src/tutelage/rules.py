"""The built-in learning rules. `tutelage.rule` makes one of your own."""

from tutelage._committee.rules import SGD, AdaTron, ARHebb, Hebb, Rosenblatt

__all__ = ["SGD", "ARHebb", "AdaTron", "Hebb", "Rosenblatt"]
