"""Adding classes to a trained classifier from a few examples of each."""
