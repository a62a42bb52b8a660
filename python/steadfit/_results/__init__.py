"""A fit's limits, tests and criteria."""
