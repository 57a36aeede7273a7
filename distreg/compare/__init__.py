"""Comparing and checking models: cross-validation, evidence and calibration."""
