"""Figures. Each function returns its Matplotlib figure."""
