"""Readers: files, folders, archives, URLs, corpora and Yahoo in, checked rows out. Start at `sources`."""
