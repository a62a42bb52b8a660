"""A seeded sample of the study of error rates, small enough to run with the other tests."""

import math

import pytest

from error_rate_designs import DESIGNS
from error_rates import rates

SEED = 1
# The data sets that it takes to tell the default from the textbook method.
REMEDIES = {
    "no_events_logistic": 30,
    "no_events_poisson": 20,
    "no_events_joint": 8,
    "counts_overdispersed_trials": 150,
    "counts_few_events_power": 100,
    "few_rows_skewed": 250,
    "hac_interrupted_series": 80,
    "counts_overdispersed_trials_in_strata": 100,
    "hac_long_units": 120,
    "many_columns_check_ph": 60,
    "subgroups_confounder": 40,
    "subgroups_baseline": 20,
    "risk_predicted_in_small_sites": 10,
    "risk_before_the_first_event": 100,
    "risk_past_follow_up": 40,
    "collinearity_overdispersed_trials": 40,
    "collinearity_uneven_dispersion": 60,
    "collinearity_wrong_shape": 100,
    "scan_skewed": 8,
    "scan_binary_by_least_squares": 8,
    "scan_cox": 12,
}
# Here the textbook method holds too, or is too close to the bound for a small sample.
OTHERS = {
    "counts_person_years_power": 60,
    "keep_risk_ratio_power": 60,
    "keep_hac_power": 60,
    "risk_difference": 60,
    "risk_of_a_small_group": 150,
    "collinearity_skewed_clusters": 200,
    "collinearity_counts_power": 100,
    "keep_low_risk_group": 60,
    "keep_collinearity_power": 80,
}


def holds(name, rate, runs):
    """Whether a rate is within the bounds, or two standard errors of such a sample beyond them."""
    design = DESIGNS[name]
    answers = runs * (400 if name.startswith("scan") else 60 if "small_sites" in name else 1)
    bound = design.least or design.most
    margin = 2 * math.sqrt(bound * (1 - bound) / answers)
    return design.least - margin <= rate <= design.most + margin


@pytest.mark.parametrize(("name", "runs"), REMEDIES.items())
def test_the_default_holds_where_the_textbook_method_fails(name, runs):
    ours, textbook = rates(name, SEED, (None, DESIGNS[name].textbook), runs)
    assert holds(name, ours, runs)
    assert not holds(name, textbook, runs)


@pytest.mark.parametrize(("name", "runs"), OTHERS.items())
def test_the_default_keeps_its_size_and_power(name, runs):
    assert holds(name, rates(name, SEED, runs=runs)[0], runs)
