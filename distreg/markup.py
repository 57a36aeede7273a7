"""What all HTML shares."""

NO_MATH = "tex2jax_ignore mathjax_ignore"
"""The classes that keep a notebook from typesetting a label such as ``$x_1$``."""
