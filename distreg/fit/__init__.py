"""Draws under brms's names, and what follows from them: summaries, predictions, files."""
