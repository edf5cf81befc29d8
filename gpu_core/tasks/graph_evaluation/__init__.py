"""Scoring the vectors of a graph's nodes on labels and links, whichever task made them."""

LABEL_METRICS = ("micro_f1", "macro_f1")
LINK_METRICS = ("mrr", "hits_at_10", "auc")
