"""What is asked of a fitted processing tree: its parameters, and how well it fits."""
