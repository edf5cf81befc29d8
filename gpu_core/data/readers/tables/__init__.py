"""Working out how a table is laid out, from its first rows."""
