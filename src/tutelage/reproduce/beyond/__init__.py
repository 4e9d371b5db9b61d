"""Past where the two works stopped"""

MODULES = ("generators", "committees")
