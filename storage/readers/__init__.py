"""Readers: files, folders, archives, URLs and NLTK corpora in, checked rows out. Start at `sources`."""
