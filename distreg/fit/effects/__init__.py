"""What the predictors do: conditional effects, smooths, averages, hypotheses and explained variance."""
