"""Matrix factorization with a sampled softmax over cosines, on the SGD solver.

Items and users are the nodes of one table, the items first. A row is trained in `dim` - 1 numbers,
and is used, and exported, at unit length with a last number beside it: 1 for a user, and for an
item its popularity's part in the score.
"""
