"""Classifying labelled text."""
