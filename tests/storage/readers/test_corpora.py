import nltk
import pytest


@pytest.fixture(autouse=True)
def nltk_data(tmp_path, monkeypatch):
    """An NLTK data folder of the test's own, with corpora that have not been loaded from another."""
    monkeypatch.setenv("NLTK_DATA", str(tmp_path))
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    yield
    for corpus in (nltk.corpus.reuters, nltk.corpus.sentence_polarity):
        if "_unload" in vars(corpus):
            corpus._unload()


def test_documents_with_one_category_keep_their_split(write, read, cells):
    write("corpora/reuters/cats.txt", "test/1 oil\ntraining/2 gold\ntraining/3 gold oil\n")
    for name in ["test/1", "training/2", "training/3"]:
        write(f"corpora/reuters/{name}", f"story {name[-1]}")
    reading = read("nltk:reuters")
    assert cells(reading, "text", "label", "split") == [
        ("story 1", "oil", "test"),
        ("story 2", "gold", "train"),
    ]
    assert reading.notes == ["nltk:reuters: skipped 1 document with several categories."]


def test_a_corpus_of_sentences_gives_a_row_a_line(write, read, cells):
    write("corpora/sentence_polarity/rt-polarity.neg", "dull\nslow\n")
    write("corpora/sentence_polarity/rt-polarity.pos", "fine\n")
    assert cells(read("nltk:sentence_polarity")) == [("dull", "neg"), ("slow", "neg"), ("fine", "pos")]


def test_a_corpus_that_is_absent_says_how_to_install_it(refusal):
    assert "python -m nltk.downloader reuters" in refusal("nltk:reuters")
    assert "NLTK has no corpus 'nonsense'" in refusal("nltk:nonsense")
