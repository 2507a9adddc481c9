"""Intervals for reported figures."""

import numpy as np
from numpy.typing import ArrayLike


def mean_interval(values: ArrayLike, confidence: float = 0.95) -> tuple[float, float]:
    """A percentile bootstrap interval for the mean, which is the same at every call."""
    # scipy.stats takes half a second to import, and most programs never ask for an interval.
    from scipy.stats import bootstrap

    sample = np.asarray(values, np.float64)
    if np.ptp(sample) == 0:
        return float(sample[0]), float(sample[0])
    low, high = bootstrap(
        (sample,), np.mean, n_resamples=2000, batch=200, confidence_level=confidence,
        method="percentile", rng=0,
    ).confidence_interval  # fmt: skip
    return float(low), float(high)
