"""A job's approximate indexes: building them, and fitting the effort of a search to its recall."""
