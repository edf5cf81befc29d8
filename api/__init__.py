"""The HTTP service: one package a resource."""
