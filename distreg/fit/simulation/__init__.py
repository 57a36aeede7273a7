"""Parameter values, from the prior or from the user, and the data that they make."""
