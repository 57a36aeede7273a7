"""Elementwise expressions and the compiled kernels that evaluate them."""
