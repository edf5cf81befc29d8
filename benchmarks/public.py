"""The public data sets, and what peers reach on them."""

from pathlib import Path
from typing import NamedTuple


class Labelled(NamedTuple):
    """A folder with `edges.tsv.gz` and a file of labels."""

    name: str
    labels_file: str
    train_share: float

    def edges(self, data: Path) -> Path:
        return data / self.name / "edges.tsv.gz"

    def features(self, data: Path) -> Path:
        return data / self.name / "features.npz"

    def labels(self, data: Path) -> Path:
        return data / self.name / self.labels_file


BLOGCATALOG = Labelled("blogcatalog", "labels.tsv.gz", 0.2)
CORA = Labelled("cora", "labels.tsv.gz", 0.2)
DBLP = Labelled("com-dblp", "labels-top100.tsv.gz", 0.1)
PPI = Labelled("ppi", "labels.tsv.gz", 0.2)
WIKIPEDIA = Labelled("wikipedia-pos", "labels.tsv.gz", 0.2)
WITH_FEATURES = [
    Labelled(name, "labels.tsv.gz", 0.1) for name in ("citeseer", "amazon-photo", "flickr-small")
]
SMALL = [BLOGCATALOG, CORA, PPI, WIKIPEDIA, *WITH_FEATURES]

GRAPHVITE_ON_H100 = {
    ("blogcatalog", "deepwalk"): "3.3 s, 0.388 / 0.247",
    ("com-dblp", "deepwalk"): "8.3 s, 0.707 / 0.701",
    ("ppi", "deepwalk"): "0.192",
    ("wikipedia-pos", "deepwalk"): "0.536",
    ("synthetic", "deepwalk"): "0.16 G pairs/s",
}
