"""Recurrent classifiers of sequences of vectors: flat, hierarchical, and towards an aspect."""
