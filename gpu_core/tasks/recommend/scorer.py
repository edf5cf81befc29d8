from gpu_core.results.query.scorer import Scorer


class RecommendScorer(Scorer):
    pass
