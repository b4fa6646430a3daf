"""Finished word vectors: queries and scores, in NumPy alone."""
