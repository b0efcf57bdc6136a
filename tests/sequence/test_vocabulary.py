import pytest
from hypothesis import given
from hypothesis import strategies as st

from sequence.vocabulary import UNKNOWN, Vocabulary, by_length, pieces


@given(st.text(), st.sampled_from(["words", "spaces", "characters"]))
def test_pieces_join_to_the_text_again(text, tokens):
    assert "".join(pieces(text, tokens)).strip() == " ".join(text.split())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A dog's day.", [" A", " dog", "'", "s", " day", "."]),
        ("猫が", [" 猫", "が"]),
        ("हिन्दी भाषा", [" हिन्दी", " भाषा"]),
    ],
)
def test_words_and_signs_are_pieces(text, expected):
    assert pieces(text) == expected


def test_rare_words_are_unknown():
    vocabulary = Vocabulary.of([["b", "a", "a"], ["c", "b", "a"]], 2, 10)
    assert vocabulary.encode("abc") == [3, 4, UNKNOWN]
    assert vocabulary.decode([4, UNKNOWN]) == ["b", ""]


@given(st.lists(st.integers(0, 30), max_size=40))
def test_batches_hold_every_row_once_and_keep_to_their_budget(lengths):
    batches = by_length(lengths, 20)
    assert sorted(at for batch in batches for at in batch) == list(range(len(lengths)))
    assert all(len(batch) == 1 or len(batch) * max(lengths[at] for at in batch) <= 20 for batch in batches)
