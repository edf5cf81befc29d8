"""Which work may start where, so that memory is never promised twice."""
