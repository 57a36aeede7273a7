"""Bayesian distributional regression, written as in brms."""
