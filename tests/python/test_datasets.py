import gzip
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import oarlock as ol
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from clicks import click_model, click_rows

IDS = ol.Slot("ids", dtype="int64", ragged=True)


def read(source, *slots, **options):
    """All rows, as lists by slot."""
    batches = list(ol.Dataset(source, slots, **options))
    return {slot.name: [row for batch in batches for row in batch[slot.name].tolist()] for slot in slots}


def test_every_source_gives_the_same_rows(tmp_path):
    rows = click_rows(9000)
    rows = {"label": rows["label"].tolist(), "price": rows["price"].tolist(), "items": rows["items"]}
    table, model = pa.table(rows), click_model()
    pq.write_table(table, tmp_path / "rows.parquet", row_group_size=5000)
    ol.Dataset(table, model).write(tmp_path / "rows.txt")
    ol.Dataset(table, model).write(tmp_path / "rows.bin", "binary")
    sliced = pa.concat_tables([table.slice(0, 77), table.slice(77)])
    sources = [rows, click_rows(9000), sliced, table.to_reader(1000), table.to_pandas(), pl.DataFrame(rows)]
    for source in [*sources, *(tmp_path / f"rows.{kind}" for kind in ("parquet", "txt", "bin"))]:
        assert read(source, *model.inputs) == rows | {"label": [[label] for label in rows["label"]]}


def test_a_null_is_an_empty_sequence():
    lists = [[1, 2], None, [], [None, 3]]
    for source in ({"ids": lists}, pa.table({"ids": lists}), pl.DataFrame({"ids": lists})):
        assert read(source, IDS)["ids"] == [[1, 2], [], [], [3]]
    assert read(pd.DataFrame({"ids": pd.array([2**62 + 1, None], "Int64")}), IDS)["ids"] == [[2**62 + 1], []]
    assert read(pa.table({"ids": [None, None]}), IDS)["ids"] == [[], []]


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (pd.DataFrame({"ids": [1, None]}), "may have lost digits"),
        (pa.table({"ids": [[1.0]]}), "may have lost digits"),
        ({"ids": np.ones(2)}, "may have lost digits"),
        ({"ids": [2**70]}, "more than 64 bits"),
        ({"ids": [1, "a"]}, "mixes"),
        ({"ids": ["1", "x"]}, 'dict:2: slot "ids" has the value "x"'),
        ({"id": [1]}, 'no column "ids", only "id"'),
        (pa.table({"ids": [{"a": 1}]}), "Arrow type"),
        (pa.table([[1], [2]], ["ids", "ids"]), "several columns"),
    ],
)
def test_bad_columns_are_refused(source, text):
    with pytest.raises(ol.Error, match=text):
        read(source, IDS)


def test_bad_rows_are_counted():
    table = pa.table({"x": [[1, 2], [3], None, [np.inf, 0], [5, 6]]})
    with pytest.raises(ol.Error, match=r"Table:2: .* must have 2 values, but has 1"):
        read(table, ol.Slot("x", 2))
    data = ol.Dataset(table, [ol.Slot("x", 2)], max_bad_rows=3)
    rows = data.load()
    assert (rows.read, rows.used, rows.rejected) == (5, 2, 3)
    assert [row.place for row in data.rejected] == ["Table:2", "Table:3", "Table:4"]
    assert next(iter(data))["x"].tolist() == [[1, 2], [5, 6]]


def test_a_bad_row_of_a_long_file_has_its_place(tmp_path):
    for name in "ab":
        pq.write_table(pa.table({"x": [1.0] * 70_000 + [None]}), tmp_path / f"{name}.parquet")
    data = ol.Dataset(tmp_path, [ol.Slot("x")], max_bad_rows=2)
    assert data.load().used == 140_000
    assert [row.place for row in data.rejected] == [f"{tmp_path}/{name}.parquet:70001" for name in "ab"]


def test_rules_give_the_same_values_everywhere(tmp_path):
    with ol.Model() as model:
        ol.input("user", dtype="int64", hash_buckets=1000, missing="?")
        ol.input("city", dtype="int64", hash=True)
        ol.input("tags", dtype="int64", ragged=True, separator="|")
        ol.input("x", 2, columns=["a", "b"], missing=1, log=True)
    columns = {
        "user": ["a rather long name", None],
        "city": [7, 8],
        "tags": [f"3|{2**63}", ""],
        "a": [0.0, None],
        "b": [-3, 2],
    }
    (tmp_path / "rows.tsv").write_text(f"a rather long name\t7\t3|{2**63}\t0\t-3\n\t8\t\t\t2\n")
    wanted = read(tmp_path / "rows.tsv", *model.inputs)
    assert wanted["tags"] == [[3, -(2**63)], []]
    np.testing.assert_allclose(wanted["x"], np.log([[1, 1 / 4], [2, 3]]), rtol=1e-6)
    text = (
        f'\ufeffb, a,tags,user,city,other\r\n-3,0,3|{2**63},"a rather long name",7,x\r\n 2,,,,8,y\r\n  \r\n'
    )
    (tmp_path / "rows.csv.gz").write_bytes(gzip.compress(text.encode()))
    frame = pd.DataFrame(columns).astype({"user": "category", "city": "category"})
    for source in (columns, frame, pl.DataFrame(columns), tmp_path / "rows.csv.gz"):
        assert read(source, *model.inputs) == wanted
    ol.Dataset(frame, model).write(tmp_path / "rows.txt")
    assert read(tmp_path / "rows.txt", *model.inputs, format="multislot") == wanted
    called = model(
        columns["user"], np.array([7, 8]), columns["tags"], [[0, -3], [np.nan, 2]], fetch=model.inputs
    )
    assert [value.tolist() for value in called] == list(wanted.values())


def test_operations():
    rows, other = {"ids": range(1000), "other": range(1000)}, ol.Slot("other", dtype="int64", ragged=True)
    data = ol.Dataset(rows, [IDS], shuffle=True, batch_size=1000)
    first, second = (next(iter(data))["ids"].values.ravel().tolist() for _ in range(2))
    assert first != second
    assert sorted(first) == sorted(second) == list(range(1000))
    account, slots = ol.Dataset(rows, [IDS], sample_rate=0.3).scan(distinct=True)
    assert 250 < account.used == slots["ids"].distinct == 1000 - account.sampled_out < 350
    mixed = read(rows, IDS, other, shuffle_slots="other")
    assert mixed["ids"] == sorted(mixed["other"]) != mixed["other"]
    halves = {"ins_id": ["a", "a"], "ids": [1, None], "other": [None, 2]}
    assert read(halves, IDS, other, parse_ins_id=True, merge_by_id=True) == {"ids": [[1]], "other": [[2]]}


def test_loading_and_releasing(tmp_path):
    (tmp_path / "rows").write_text("1 5\n0\n")
    data = ol.Dataset(tmp_path / "rows", [IDS])
    data.preload()
    assert data.load().used == 2
    (tmp_path / "rows").write_text("1 6\n")
    assert next(iter(data))["ids"].tolist() == [[5], []]
    data.release()
    assert next(iter(data))["ids"].tolist() == [[6]]


def test_bad_files_and_options(tmp_path):
    (tmp_path / "a.parquet").write_text("no")
    with pytest.raises(ol.Error, match=r"a\.parquet"):
        read(tmp_path / "a.parquet", IDS)
    for text, encoding, message in (
        ("ids\n1\nx\n", "utf-8", r"a\.csv:3: "),
        ("ids\n1\n", "utf-16", "UTF-16"),
    ):
        (tmp_path / "a.csv").write_text(text, encoding)
        with pytest.raises(ol.Error, match=message):
            read(tmp_path / "a.csv", IDS)
    with pytest.raises(ol.Error, match="absent"):
        ol.Dataset(tmp_path / "absent")
    with pytest.raises(TypeError, match="did you mean batch_size"):
        ol.Dataset({}, batchsize=1)
    with pytest.raises(ol.Error, match="numbers of rows"):
        click_model().fit(click_rows(5) | {"label": [1]})


def test_threads_share_a_data_set_and_a_pass(tmp_path):
    ol.Dataset(click_rows(4000), click_model()).write(tmp_path / "rows.txt")
    data = ol.Dataset(tmp_path / "rows.txt", click_model(), batch_size=2, in_memory=True)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: data.release() or data.load().used, range(16))) == [4000] * 16
        batches = iter(data)
        assert sum(pool.map(lambda _: sum(len(batch["label"]) for batch in batches), range(4))) == 4000


def test_a_rejected_row_need_not_be_text(tmp_path):
    (tmp_path / "rows.txt").write_bytes(b"1 \xff\xfe 2 1 1 1 1\n")
    data = ol.Dataset(tmp_path / "rows.txt", click_model(), max_bad_rows=1)
    assert list(data) == []
    assert r"\xff\xfe" in data.rejected[0].reason


def test_a_column_of_pandas_may_hold_its_own_null():
    data = ol.Dataset({"a": pd.Series([1, None], dtype="Int64")}, [ol.Slot("a", 1, "int64", missing=7)])
    assert next(iter(data))["a"].tolist() == [[1], [7]]


def test_a_tensor_whose_values_were_replaced_is_checked():
    ids = ol.ragged([1, 2, 3], [3])
    ids.values = ids.values[:1]
    with pytest.raises(ol.Error, match="hold 3 rows"):
        ol.Dataset({"ids": ids}, [ol.Slot("ids", 1, "int64", ragged=True)]).load()
