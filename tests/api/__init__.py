"""A package, so that its tests can share one service, which stops after the last of them."""
