"""D. Wagenaar, Training Kanter's bit generator by natural gradient descent (MSc thesis, 1998)"""

MODULES = ("curves", "metrics", "maps", "traps", "remarks")
