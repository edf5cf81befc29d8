"""The formats of the kind `vectors`."""
