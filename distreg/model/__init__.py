"""Puts formula, design, family and priors together as one log density."""
