"""Counts its arguments, with a pool of processes and a product of matrices."""

import multiprocessing
import sys

import numpy as np


def main():
    with multiprocessing.Pool() as pool:
        words = pool.map(bool, sys.argv[1:])
    # A product of this size goes through the BLAS library.
    rows = np.tile(np.array(words, dtype=float), (500, 1))
    print(int((rows @ rows.T)[0, 0]), "words")
