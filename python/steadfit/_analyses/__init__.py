"""Analyses that start from a fit."""
