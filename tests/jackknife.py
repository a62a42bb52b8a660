"""The infinitesimal jackknife by finite differences: move each row's weight, and refit."""

import numpy as np


def row_influence(statistic, weights, step=1e-3):
    weights = np.asarray(weights)
    changes = step * np.diag(weights)
    return np.array([statistic(weights + c) - statistic(weights - c) for c in changes]) / (2 * step)


def jackknife_error(influence, clusters):
    totals = [influence[np.asarray(clusters == c)].sum(axis=0) for c in set(clusters)]
    return np.sqrt(np.square(totals).sum(axis=0))
