"""Implicit alternating least squares, by conjugate gradients (Takacs et al. 2011).

With one side fixed as V, each vector x of the other side solves

    (unobserved_weight V'V + penalty I + sum of c v v') x = sum of c v,

where the sums are over its partners v and their confidences c. Many vectors take their steps
together, so that the first term, which is most of the work, is one matrix product.
"""
