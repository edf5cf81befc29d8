"""The SQL tables, their migrations, and connections."""
