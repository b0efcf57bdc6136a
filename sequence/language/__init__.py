"""Language models: a recurrent one, and the n-grams that it is compared with."""
