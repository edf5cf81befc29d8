"""One reader for each format, and `detect` to choose among them."""
