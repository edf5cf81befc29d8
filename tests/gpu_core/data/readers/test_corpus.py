import gzip
from collections import Counter

import numpy as np
import pytest

from gpu_core.data.readers import corpus, text
from gpu_core.spec.errors import InputError
from tests.gpu_core.graphs import embed


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(("window", "min_count"), [(1, 1), (3, 4), (50, 2)])
def test_weights_count_words_that_stand_near_each_other(
    read, monkeypatch, window, min_count, directed
):
    monkeypatch.setattr(corpus, "PAIRS_AT_ONCE", 111)
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 100)
    rng = np.random.default_rng(window)
    lines = [[f"wö{n}" for n in rng.zipf(1.5, rng.integers(9))] for _ in range(120)]
    counts, expected = Counter(word for line in lines for word in line), Counter()
    for line in lines:
        kept = [word for word in line if counts[word] >= min_count]
        for place, word in enumerate(kept):
            for other in set(later := kept[place + 1 : place + 1 + window]) - {word}:
                expected[(word, other) if directed else tuple(sorted((word, other)))] += (
                    later.count(other)
                )

    content = "\ufeff" + "\r\n".join(" " + " \t".join(line) + "\u2003" for line in lines)
    options = {"window": window, "min_count": min_count, "directed": directed}
    result = read(gzip.compress(content.encode()), "text", **options)
    assert result.weights == expected
    assert result.total_weight == expected.total()
    assert set(result.ids) == {word for word in counts if counts[word] >= min_count}
    assert result.warns("Left out words") == (min_count > 1)


@pytest.mark.parametrize(
    ("content", "kind", "options", "mention"),
    [
        ("", "text", {}, "no words"),
        (" \n\n", "text", {}, "no words"),
        ("each word only once", "text", {}, "`min_count`"),
        ("one\ntwo\n", "text", {"min_count": 1}, "on one line"),
        ("a b\nc " + "d" * 99, "text", {"limits": {"id_bytes": 50}}, "line 2"),
        (b"a b\nK\xf6ln b", "text", {}, "`encoding`"),
        (b"PK\x03\x04", "text", {}, "zip"),
        ("a b", "text", {"header": True}, "`header`"),
        ("a b", "graph", {"window": 2}, "`params.window`"),
    ],
)
def test_refusals_name_their_cause(read, content, kind, options, mention):
    with pytest.raises(InputError, match=mention):
        read(content, kind, **options)


@pytest.mark.parametrize("model", ["deepwalk", "line"])
def test_words_end_up_beside_their_own_topic(read, tmp_path, device_name, model):
    """A line has one of ten topics. A fifth of its words are from any, and a third are filler."""
    rng, lines = np.random.default_rng(0), []
    for topic in rng.integers(10, size=3000):
        topics = np.where(rng.random(12) < 0.2, rng.integers(10, size=12), topic)
        words = [f"{own}:{int(30 * rng.random() ** 2)}" for own in topics]
        lines.append(" ".join(f"the{rng.integers(5)}" if rng.random() < 0.33 else w for w in words))
    result = read("\n".join(lines), "text")
    _, _, vectors = embed(tmp_path, device_name, result.dataset, model=model)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    nearest = (vectors @ vectors.T - 2 * np.eye(len(vectors))).argmax(axis=1)
    topics = np.array([name.partition(":")[0] for name in result.ids])
    assert (topics[nearest] == topics)[np.char.isdigit(topics)].mean() >= 0.95
