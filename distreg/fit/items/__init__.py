"""What is asked of a fitted item response model: its people, its items and their curves."""
