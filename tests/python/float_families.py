"""Families of float operands, chosen to break an emulated product, and the error of a result."""

import numpy as np


def normal(rng, m, k, n):
    return rng.standard_normal((m, k)), rng.standard_normal((k, n))


def positive(rng, m, k, n):
    return rng.random((m, k)), rng.random((k, n))


def log_normal(sigma):
    def family(rng, m, k, n):
        return [np.sign(x) * rng.lognormal(0, sigma, x.shape) for x in normal(rng, m, k, n)]

    return family


def scaled_lines(rng, m, k, n):
    a, b = normal(rng, m, k, n)
    return np.ldexp(a, rng.integers(-40, 41, (m, 1))), np.ldexp(b, rng.integers(-40, 41, (1, n)))


def opposed_scales(base, span):
    """x D against D^-1 x: every term is of one size, and no line is."""

    def family(rng, m, k, n):
        a, b = base(rng, m, k, n)
        exponents = rng.integers(-span, span + 1, k)
        return np.ldexp(a, exponents), np.ldexp(b, -exponents[:, None])

    return family


def tiny_among_huge(rng, m, k, n):
    """The huge entries of each operand meet zeros in the other."""
    a, b = normal(rng, m, k, n)
    a[:, 1::2], b[0::2] = 0, 0
    a, b = a * 2.0**30, b * 2.0**30
    a[:, 0], b[0] = rng.random(m) * 2.0**-30, rng.random(n) * 2.0**-30
    return a, b


def identity(rng, m, k, n):
    return normal(rng, m, k, n)[0], np.eye(k, n)


def permutation(rng, m, k, n):
    return rng.permutation(np.eye(m, k), axis=1), normal(rng, m, k, n)[1]


def triangular(rng, m, k, n):
    a, b = normal(rng, m, k, n)
    return np.triu(a, k - m), np.triu(b)


def sparse(density):
    def family(rng, m, k, n):
        return [x * (rng.random(x.shape) < density) for x in normal(rng, m, k, n)]

    return family


def zero_rows(rng, m, k, n):
    a, b = normal(rng, m, k, n)
    a[::3], b[:, ::4] = 0, 0
    return a, b


def whole_numbers(rng, m, k, n):
    return [np.rint(3 * x) for x in normal(rng, m, k, n)]


FAMILIES = {
    "normal": normal,
    "positive": positive,
    "log-normal 1": log_normal(1),
    "log-normal 2": log_normal(2),
    "log-normal 4": log_normal(4),
    "scaled lines": scaled_lines,
    "opposed 2^2": opposed_scales(normal, 2),
    "opposed 2^8": opposed_scales(normal, 8),
    "opposed 2^40": opposed_scales(normal, 40),
    "opposed 2^40 positive": opposed_scales(positive, 40),
    "tiny among huge": tiny_among_huge,
    "identity": identity,
    "permutation": permutation,
    "triangular": triangular,
    "sparse 5%": sparse(0.05),
    "sparse 90%": sparse(0.9),
    "zero rows": zero_rows,
    "whole numbers": whole_numbers,
}


def make(family, rng, shape, dtype):
    return [x.astype(dtype) for x in FAMILIES[family](rng, *shape)]


class Reference:
    """A product in higher precision, against which errors are measured."""

    def __init__(self, a, b):
        self.format = np.finfo(a.dtype)
        wider = np.float64 if a.dtype == np.float32 else np.longdouble
        a, b = a.astype(wider), b.astype(wider)
        if wider == np.float64:
            self.truth, self.size = a @ b, abs(a) @ abs(b)
        else:
            # NumPy adds along a row pairwise, which keeps a long sum's error far under u.
            columns = np.ascontiguousarray(b.T)
            self.truth = np.array([(row * columns).sum(axis=1) for row in a])
            self.size = np.array([abs(row * columns).sum(axis=1) for row in a])

    def error(self, result):
        """The worst error over |A||B|, in units of u. Half a subnormal step is underflow's."""
        excess = (
            abs(result - self.truth) - self.truth.dtype.type(self.format.smallest_subnormal) / 2
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            relative = np.where(excess <= 0, 0, excess / self.size)
        return float(relative.max() / (self.format.eps / 2))
