import pandas as pd


def test_each_folder_is_a_class(tmp_path, write, read, cells):
    write("news/sport/2.txt", "goal\r\n")
    write("news/007/10234", "spy")
    write("news/sport/.DS_Store", b"\0\1")
    write("news/README.txt", "about")
    reading = read(tmp_path)
    assert cells(reading, "text", "label", "split") == [("spy", "007", None), ("goal\r\n", "sport", None)]
    assert "skipped 1 other file: 'news/README.txt'" in reading.notes[0]


def test_split_folders_are_honoured(tmp_path, write, read, cells):
    for name in ["Train/pos/a", "Train/unsup/b", "Train/urls", "dev/neg/c", "news-test/d"]:
        write(f"{name}.txt", name[-1])
    assert sorted(cells(read(tmp_path), "text", "label", "split")) == [
        ("a", "pos", "train"),
        ("b", None, "train"),
        ("c", "neg", "valid"),
        ("d", None, "test"),
    ]


def test_a_class_may_be_called_training(tmp_path, write, read, cells):
    write("billing/a.txt", "a")
    write("training/b.txt", "b")
    assert cells(read(tmp_path), "label", "split") == [("billing", None), ("training", None)]


def test_an_unknown_split_folder_is_refused(tmp_path, write, refusal):
    write("train/pos/a.txt", "a")
    write("later/pos/b.txt", "b")
    assert "'later' beside the training folder is not a split" in refusal(tmp_path)


def test_a_folder_without_classes_or_files_is_refused(tmp_path, write, refusal):
    assert "holds no tables" in refusal(tmp_path)
    write("a.txt", "a")
    assert "a folder for each class" in refusal(tmp_path)


def test_tables_named_after_splits_are_splits_only_together(tmp_path, write, read, cells):
    train = write("train.csv", "text,label\na,x\n")
    write("test.csv", "text,label\nb,x\n")
    assert cells(read(tmp_path), "text", "split") == [("b", "test"), ("a", "train")]
    assert cells(read(train), "text", "split") == [("a", None)]


def test_each_price_file_is_a_ticker_and_notes_stay_short(tmp_path, write, read, cells):
    for name, close in {"BRK.B.csv": 3, "aapl.us.txt": 1, "msft.txt": 2}.items():
        write(name, f"Date,Close\n,\n2024-01-02,{close}\n")
    reading = read(tmp_path)
    assert cells(reading, "ticker", "close") == [("BRK.B", 3), ("aapl.us", 1), ("msft", 2)]
    [note] = reading.notes
    assert note.endswith("BRK.B.csv: skipped 1 empty row. Likewise in 2 other files.")


def test_partitioned_parquet_keeps_its_tickers(tmp_path, read, cells):
    frame = pd.DataFrame({"date": "2024-01-02", "ticker": ["A", "^B"], "close": [1.0, 2.0]})
    frame.to_parquet(tmp_path / "panel.parquet", partition_cols=["ticker"])
    assert cells(read(tmp_path / "panel.parquet"), "ticker", "close") == [("A", 1), ("^B", 2)]
