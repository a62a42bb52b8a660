"""Predictions and residuals."""
