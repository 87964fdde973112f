import gzip
import io
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

from tests.worker.files.helpers import BASKETS, read, refusal
from worker.errors import UsageError
from worker.files import source
from worker.files.options import FileOptions
from worker.files.reading import read_file
from worker.files.sending import records_of
from worker.records.fields import Fields

LONG = "order,item\n1,café\n1,tea\n"


def workbook(**sheets: list[list[Any]]) -> bytes:
    book, out = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


def parquet(**columns: Any) -> bytes:
    out = io.BytesIO()
    pyarrow.parquet.write_table(pa.table(columns), out)
    return out.getvalue()


@pytest.mark.parametrize("name", ["sample.dat", "SAMPLE.DAT.GZ", "sample.txt"])
def test_fimi_has_a_basket_on_each_line(name: str) -> None:
    text = b"# note\n1 2  3 \r\n\r\n007 7\n2\n"
    found = read(gzip.compress(text) if name.endswith("GZ") else text, name)
    assert (found.baskets, found.times) == ([["1", "2", "3"], ["007", "7"], ["2"]], None)


def test_fimi_items_may_be_words() -> None:
    assert read("milk bread\nmilk\neggs café milk\nbread eggs\n", "sample.dat").baskets == BASKETS


@pytest.mark.parametrize(
    ("text", "expected"),
    [("1 2 3\n4 x\n", "Line 2"), ("1,2\n2,3\n", "--input-format baskets"), ("1 -1 -2\n", "format spmf")],
)
def test_what_is_not_fimi_is_refused(text: str, expected: str) -> None:
    assert expected in refusal(text, "sample.dat")


def test_an_spmf_line_is_a_sequence_whose_kth_element_is_at_second_k() -> None:
    found = read("@CONVERTED_FROM_TEXT\n@ITEM=3=green tea\n1 2 -1 3 -1 -2\n\n2 -1 1 -2\n", "sample.txt")
    assert found.baskets == [["1", "2"], ["green tea"], ["2"], ["1"]]
    assert found.keys == ["1", "1", "2", "2"]
    assert found.times == [f"1970-01-01T00:00:0{second}" for second in (1, 2, 1, 2)]


@pytest.mark.parametrize("line", ["1 -1 2", "1 -2 2 -2", "<1> 1 -1 -2", "1 2 x -1 -2"])
def test_a_bad_spmf_line_is_reported(line: str) -> None:
    assert refusal(f"1 -1 -2\n{line}\n", "sample.txt").startswith("Line 2")


def test_json_lines_go_out_unchanged_and_keyed_by_sequence(tmp_path: Path) -> None:
    lines = [b'{"items": ["a", 1], "sequence": 7, "timestamp": "2024-01-31", "more": 1}', b'[ "b" ]']
    path = tmp_path / "sample"
    path.write_bytes(b"\r\n\r\n".join(lines))
    found = read_file(path, FileOptions())
    assert list(records_of(found).pairs) == [(b"7", lines[0]), (None, lines[1])]
    assert "no 'timestamp' in 1 line" in found.notes[-1]


def test_json_lines_follow_the_field_paths() -> None:
    text = '{"order": {"lines": [{"sku": "a"}, {"sku": "b"}], "by": "ann"}}\n'
    found = read(text, "sample.jsonl", fields=Fields(items="order.lines.sku", sequence="order.by"))
    assert (found.baskets, found.keys) == ([["a", "b"]], ["ann"])
    assert "order.lines.sku" in refusal(text, "sample.jsonl")


def test_empty_lines_of_json_are_skipped_and_counted() -> None:
    text = '["a"]\n\n' * 7000
    assert read(text + '["b", "a"]', "sample.jsonl").baskets[-2:] == [["a"], ["a", "b"]]
    assert refusal(text + '["b"', "sample.jsonl").startswith("Line 14001:")


@pytest.mark.parametrize("text", ['[["a"], ["b", 1]]', '[\n {"items":\n ["a"]},\n {"items": ["b", 1]}\n]\n'])
def test_json_may_be_one_array(text: str) -> None:
    assert read(text, "sample.json").baskets == [["a"], ["1", "b"]]


def test_a_fault_in_an_array_is_located() -> None:
    assert refusal('[["a"],\n{"item": "b"}]', "sample.json").startswith("Record 2 of the array")
    assert refusal('[["a"],\n["b"],\n[c]]', "sample.json").startswith("Line 3")


def test_a_stray_nul_is_left_out_with_a_note() -> None:
    found = read("order,item\n1,tea\n1,ja\0m\n")
    assert (found.baskets, "1 NUL character, from line 3" in found.notes) == ([["jam", "tea"]], True)


def test_a_workbook_gives_its_longest_sheet_with_ids_and_dates_as_they_show() -> None:
    day = datetime(2024, 2, 1, 9, 30)
    rows = [["Sales"], [], ["Order", "Date", "SKU"], [1, day, "007"], [2, day, 7], [1.0, day, 4006381333931]]
    found = read(workbook(cover=[["Exported"]], data=[[None, *row] for row in rows]), "sample.xlsx")
    assert found.baskets == [["007", "4006381333931"], ["7"]]
    assert found.times == ["2024-02-01T09:30:00"] * 2
    assert "'data', and not 'cover'" in found.notes


def test_a_hidden_sheet_is_not_read_however_long_it_is() -> None:
    assert read(workbook(data=BASKETS, hidden=BASKETS * 2), "sample.xlsx").baskets == BASKETS


def test_a_workbook_may_hold_any_layout() -> None:
    names = ["bread", "milk", "café", "eggs"]
    marks = [[name in basket for name in names] for basket in BASKETS]
    assert read(workbook(data=BASKETS), "sample.xlsx").baskets == BASKETS
    assert read(workbook(data=[names, *marks]), "sample.xlsx").baskets == BASKETS


def test_a_bad_row_of_a_workbook_has_the_number_that_the_sheet_shows() -> None:
    assert refusal(workbook(data=[[], ["order", "item"], [1, "a"], [None, "b"]])).startswith("Line 4")


def test_a_workbook_without_its_reader_names_the_extra(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    assert ".[xlsx]" in refusal(workbook(data=BASKETS))


def test_typed_parquet_columns_mean_what_their_text_would() -> None:
    moment = datetime(2024, 2, 1, 9, 30, tzinfo=UTC)
    content = parquet(
        order=[1, 2, 1],
        item=pa.array(["a", "b", "c"]).dictionary_encode(),
        time=pa.array([moment] * 3, pa.timestamp("ns", "Europe/Paris")),
        user=[12345678901234.0, float("nan"), None],
        address=[{"town": "Ely"}] * 3,
    )
    found = read(content, "sample.parquet", sequence_column="user")
    assert found.baskets == [["a", "c"], ["b"]]
    assert (found.times, found.keys) == (["2024-02-01T09:30:00"] * 2, ["12345678901234", None])


def test_parquet_may_hold_a_list_in_each_row_or_a_column_per_item() -> None:
    assert read(parquet(goods=[*BASKETS, []])).baskets == [*BASKETS, []]
    marks = {name: [name in basket for basket in BASKETS] for name in ("milk", "bread", "eggs", "café")}
    assert read(parquet(**marks, __index_level_0__=[5, 6, 7, 9])).baskets == BASKETS


def test_a_list_that_holds_its_columns_name_is_no_repeated_header() -> None:
    assert read(parquet(goods=[["goods", "tea"], ["goods"]])).baskets == [["goods", "tea"], ["goods"]]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_needs_its_flag(encoding: str) -> None:
    assert "--encoding" in refusal(LONG.encode(encoding))
    assert read(LONG.encode(encoding), encoding=encoding).baskets == [["café", "tea"]]


@pytest.mark.parametrize(
    ("name", "flags", "expected"),
    [
        ("sample.csv", {"encoding": "klingon"}, "--encoding 'klingon'"),
        ("sample.csv", {"delimiter": "::"}, "--delimiter"),
        ("sample.csv", {"layout": "onehot", "item_column": "item"}, "--item-column"),
        ("sample.dat", {"layout": "fimi", "item_column": "item"}, "do not apply"),
        ("sample.jsonl", {"fields": Fields(sequence="@key")}, "@key"),
    ],
)
def test_a_flag_that_cannot_apply_is_refused(name: str, flags: dict[str, Any], expected: str) -> None:
    assert expected in refusal(LONG, name, **flags)


@pytest.mark.parametrize("name", ["sample.csv", "sample.dat", "sample.spmf", "sample.jsonl"])
def test_an_empty_file_is_refused(name: str) -> None:
    assert "no transactions" in refusal("\n", name)


@pytest.mark.parametrize(
    ("content", "name", "expected"),
    [
        (gzip.compress(LONG.encode()), "sample.gz", "gzip"),
        (workbook(data=BASKETS), "sample.xlsx", "workbook"),
        (parquet(items=BASKETS), "sample.parquet", "Parquet"),
    ],
    ids=["gzip", "xlsx", "parquet"],
)
def test_a_file_that_was_cut_short_is_refused(content: bytes, name: str, expected: str) -> None:
    assert expected in refusal(content[: len(content) // 2], name)


def test_the_size_limit_holds_for_what_is_unpacked(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(source, "MAX_FILE_BYTES", 20_000)
    text = b"1 2 3\n" * 5000
    packed = gzip.compress(text), workbook(data=[["a", "b"]] * 500), parquet(item=["long name"] * 5000)
    assert all(len(content) < 20_000 for content in packed)
    for content in (text, *packed):
        assert "limit for one file" in refusal(content)


def test_a_missing_file_or_a_folder_is_refused(tmp_path: Path) -> None:
    for path in (tmp_path, tmp_path / "absent.csv"):
        with pytest.raises(UsageError, match="Cannot read"):
            read_file(path, FileOptions())


def test_a_dash_reads_standard_input_and_progress_reaches_the_end(monkeypatch: pytest.MonkeyPatch) -> None:
    content = LONG.encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(content))))
    steps: list[float] = []
    assert read_file(Path("-"), FileOptions(), steps.append).columns.size == 1
    assert (steps, steps[-1]) == (sorted(steps), 1)


def test_the_options_load_no_heavy_library() -> None:
    code = "import sys, worker.files.options; assert not {'numpy', 'pyarrow', 'numba'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
