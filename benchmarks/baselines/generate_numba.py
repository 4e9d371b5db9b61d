"""Kanter's bit generator as a plain compiled loop, at β = 1."""

import math

import numba
import numpy as np


@numba.njit(fastmath=True)
def generate(weights: np.ndarray, length: int, generator: np.random.Generator) -> np.ndarray:
    order, oldest_first = len(weights), weights[::-1].copy()
    bits = np.ones(order + length)
    for k in range(length):
        field = 0.0
        for i in range(order):
            field += oldest_first[i] * bits[np.uint64(k + i)]
        bits[order + k] = 1.0 if generator.random() < (1 + math.tanh(field)) / 2 else -1.0
    return bits[order:]
