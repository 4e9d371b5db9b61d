"""U. Bergmann, Learning with incomplete information on the Committee Machine (talk, 2007)"""

MODULES = ("supervised", "perceptron", "flows", "committees")
