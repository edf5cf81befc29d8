"""Losses that score queries against shared candidates, of which one is right for each query.

Sampled candidates are shared by a chunk of the batch, as in PyTorch-BigGraph. Every use of a
table's row in a step is an occurrence, with a gradient row of its own: first all candidates, then
one for each sample. Occurrences of one row are merged before it is updated.
"""
