"""What is evaluated: observations, predictions, and the columns that give them structure."""
