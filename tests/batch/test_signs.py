import random

import pyarrow as pa

from beam_features.batch import signs

BITS = ["0", "1", "12", "345", "000", ".", ",", "'", "’", " ", "\xa0", "\u202f", "-", "+", "e", "\n", "٣", "N/A", "Inf"]


def test_few_texts_show_the_marks_that_they_would_among_many(monkeypatch):
    generator = random.Random(0)
    texts = ["".join(generator.choices(BITS, k=generator.randint(1, 6))) for _ in range(4000)]
    columns = [pa.array([text]) for text in [*texts, "1.234", "1.234,5", "1,234.5", "1'234", "1 234"]]
    found = []
    for most in 0, len(columns):
        monkeypatch.setattr(signs, "_MOST_IN_PYTHON", most)
        found.append(signs.mark_signs(columns))
    assert found[0] == found[1]
    assert len({sign for one in found[0] for sign in one}) == 9
