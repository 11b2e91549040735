"""Counts the triangles of a graph in a Matrix Market file: triangles.py FILE"""

import sys

import breakeven as be
import numpy as np


def triangles(path: str) -> int:
    edges = (be.load(path) != 0).astype(np.int64)
    np.fill_diagonal(edges, 0)
    # Each triangle is a closed walk of three steps, from any corner and in either direction.
    return int(np.trace(be.matmul(be.matmul(edges, edges), edges))) // 6


if __name__ == "__main__":
    print(triangles(sys.argv[1]))
