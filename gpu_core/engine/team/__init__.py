"""One job on several workers. Each runs the same solver, and holds a share of the tables.

Every worker knows the whole schedule, and so where every partition is. They never ask each other
for anything: each works out what to send and what to expect. Only `link.py` imports PyTorch.
"""
