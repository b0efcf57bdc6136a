"""The versioned store, its table schemas, and the readers of users' files."""
