"""Seeded data for the benchmarks."""

import numpy as np


def covariates(n: int, p: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Mildly correlated columns, every third one binary, and a predictor with sd near 0.7."""
    rng = np.random.default_rng([seed, n, p])
    X = rng.standard_normal((n, p))
    X += 0.4 * rng.standard_normal((n, 1))
    X[:, 2::3] = X[:, 2::3] > 0.4
    return X, X @ rng.normal(0, 0.7 / np.sqrt(p), p)


def survival_times(eta: np.ndarray, event_rate: float = 0.5, seed: int = 0):
    """Continuous times, and events at about the given rate."""
    rng = np.random.default_rng([seed, len(eta)])
    death, exit_ = rng.exponential(np.exp(-eta)), rng.exponential(size=len(eta))
    exit_ *= np.quantile(death / exit_, event_rate)
    return np.minimum(death, exit_), death <= exit_


def binary_outcome(eta: np.ndarray, event_rate: float = 0.3, seed: int = 0) -> np.ndarray:
    latent = eta + np.random.default_rng([seed, len(eta)]).logistic(size=len(eta))
    return (latent > np.quantile(latent, 1 - event_rate)).astype(float)


def continuous_outcome(eta: np.ndarray, seed: int = 0) -> np.ndarray:
    noise = np.random.default_rng([seed, len(eta)]).standard_normal(len(eta))
    return eta + np.exp(eta / 3) * noise


def outcome_of(model: str, eta: np.ndarray) -> tuple[np.ndarray, ...]:
    """The arguments that follow X in the model's fit from arrays."""
    if model == "cox":
        return survival_times(eta)
    if model == "poisson":
        return (np.random.default_rng(len(eta)).poisson(np.exp(eta)).astype(float),)
    return (binary_outcome(eta) if model == "logistic" else continuous_outcome(eta),)
