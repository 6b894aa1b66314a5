"""A file as people save it gives the clean table, or a message that names the cause."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from partita import DataError
from partita.data.columns import Column
from partita.data.table import read_table
from polars.testing import assert_frame_equal

CLEAN = pl.DataFrame(
    {
        "body mass": [1.5, None, -2.25, 1200.0],
        "town": ["Zürich", "São Paulo", None, "Zürich"],
        "seen": [date(2024, 1, 31), date(2024, 2, 1), date(2023, 12, 5), None],
        "visits": [1, 2, 3, 4],
        "smokes": [True, False, True, True],
    }
)
TEXT = CLEAN.write_csv()
SEMICOLONS = TEXT.replace(",", ";")
DAY_FIRST = CLEAN.write_csv(date_format="%d/%m/%Y")

SAVED_AS = {
    "plain": TEXT.encode(),
    "semicolons": SEMICOLONS.encode(),
    "decimal commas": SEMICOLONS.replace(".", ",").encode(),
    "grouped thousands": SEMICOLONS.replace(".", ",").replace("1200", "1.200").encode(),
    "quoted thousands": TEXT.replace("1200.0", '"1,200.0"').encode(),
    "tabs": TEXT.replace(",", "\t").encode(),
    "byte order mark": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.replace(",", "\t").encode("utf-16"),
    "windows": TEXT.replace("\n", "\r\n").encode("cp1252"),
    "old mac": TEXT.replace("\n", "\r").encode(),
    "no last line end": TEXT.rstrip().encode(),
    "blank rows": TEXT.replace("\n", "\n\n,,,,\n").encode(),
    "title": ("Survey, 2024\n\n" + TEXT).encode(),
    "sep line": ("sep=;\n" + SEMICOLONS).encode(),
    "header spelling": TEXT.replace("body mass,town", " Body  Mass ,TOWN").encode(),
    "spaces": TEXT.replace(",", ", ").encode(),
    "all quoted": CLEAN.write_csv(quote_style="always").encode(),
    "NA": CLEAN.write_csv(null_value="NA").encode(),
    "#N/A": CLEAN.write_csv(null_value="#N/A").encode(),
    "dot for a missing number": TEXT.replace("\n,", "\n.,").encode(),
    "day first": DAY_FIRST.encode(),
    "month first": CLEAN.write_csv(date_format="%m/%d/%Y").encode(),
    "month names": CLEAN.write_csv(date_format="%d %b %Y").encode(),
    "upper-case Booleans": TEXT.replace("true", "TRUE").encode(),
    "decomposed accents": TEXT.replace("ü", "u\u0308", 1).encode(),
}

REFUSED = {
    "x,y\nkg,cm\n1,2\n3,4\n": "units",
    "x,y\n-,-\n1,2\n3,4\n": "units",
    "x,y\n01/02/2024,1\n03/04/2024,2\n": "day or the month",
    "x,y\n01/02/24,1\n23/04/24,2\n": "two digits",
    "x;y\n1.234;1\n2.500;2\n": "decimal or a thousands",
    "x;y\n1,234;1\n2,500;2\n": "decimal or a thousands",
    "x,y\n1,2\n1,5,3\n": "line 3 has 3 cells",
    "x,y\n1,2\n\n4\n": "line 4 has 1 cell",
    'x,y\n1,"2\n3,4\n': "line 2 has a quote",
    "site,x,y\na,1,2\nb,3,4\nTotal,4,6\n": "summary",
    "x,x,y\n1,2,3\n": "more than once",
    "xx,y\n1,2\n": "no column 'x'; did you mean 'xx'",
    "x,y\n2024-01-01 10:00Z,1\n2024-01-01 11:00,2\n": "time zone",
    "": "empty",
}


@pytest.fixture
def read(tmp_path):
    def read(content, columns):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, columns)

    return read


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_form_gives_the_clean_table(read, form):
    assert_frame_equal(read(SAVED_AS[form], CLEAN.columns), CLEAN)


@pytest.mark.parametrize("text", REFUSED)
def test_what_is_unclear_is_refused_with_its_cause(read, text):
    with pytest.raises(DataError, match=REFUSED[text]):
        read(text, ["x", "y"])


@pytest.mark.parametrize(
    ("levels", "encoding"),
    [
        (["≥65", "other"], "utf-8"),
        (["男", "女"], "utf-8"),
        (["£", "££", "£££"], "cp1252"),
        (["Ø", "Å", "Æ"], "cp1252"),
        (["€", "£"], "utf-16"),
    ],
)
def test_text_that_is_not_like_prose_is_decoded(read, levels, encoding):
    text = "g,x\n" + "".join(f"{level},{i}.5\n" for i, level in enumerate(levels * 20))
    assert read(text.encode(encoding), ["g"])["g"].to_list() == levels * 20


@pytest.mark.parametrize("month", ["2001-03", "2001/03", "03/2001", "Mar 2001", "March 2001"])
def test_months(read, month):
    assert read(f"t,x\n{month},1\n", ["t"])["t"].to_list() == [date(2001, 3, 1)]


def test_an_unused_cell_may_be_of_any_length(read):
    essay = "word, word\n" * 200_000
    assert read(f'x,note\n1,"{essay}"\n\n2,short\n', ["x"])["x"].to_list() == [1, 2]


def test_unused_columns_of_a_spreadsheet_may_hold_anything(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet, hours = book.add_worksheet(), book.add_format({"num_format": "[h]:mm"})
        sheet.write_row("B1", ["formula", "x", "hours"])
        sheet.write_column("B2", [1.5, 2.5, 3.5])
        sheet.write_formula("B3", "=unknown()", None, "#NAME?")
        sheet.write_column("C2", [0.1, 0.2, 0.3])
        sheet.write_column("D2", [1.5, "off", 0.5], hours)
    table = read_table(tmp_path / "book.xlsx", ["x", "formula"])
    assert table.rows() == [(0.1, 1.5), (0.2, None), (0.3, 3.5)]


@pytest.mark.parametrize("name", ["*", "^x$"])
def test_names_that_polars_takes_for_patterns(tmp_path, name):
    for number, values in enumerate(CLEAN):
        table = pl.DataFrame({"x": [0.5, 1, 2, 3], name: values})
        paths = tmp_path / f"{number}.csv", tmp_path / f"{number}.parquet"
        table.write_csv(paths[0]), table.write_parquet(paths[1])
        for data in (table, *paths):
            series = read_table(data, [name])[name]
            assert series.to_list() == values.to_list()
            column = Column.learn(series)
            numbers = column.codes(series) if column.levels else column.numbers(series)
            assert np.isnan(numbers).sum() == values.null_count()


def test_a_decimal_far_down_makes_the_column_float(read):
    table = read("x\n" + "1\n" * 30_000 + "2.5\n", ["x"])
    assert table["x"].sum() == 30_002.5


def test_one_column_with_decimal_commas(read):
    assert read("x\n1,5\n2,25\n", ["x"])["x"].to_list() == [1.5, 2.25]


@pytest.mark.parametrize(("row", "x"), [("1,234;0,5\n", 1.234), ("1,234;0.5\n", 1234)])
def test_other_columns_settle_the_decimal_mark_in_a_long_file(read, row, x):
    assert read("x;u\n" + row * 150_000, ["x", "u"]).unique().rows() == [(x, 0.5)]


def test_other_columns_settle_the_decimal_mark_and_the_date_order(read):
    table = read("x;t;u;v\n1,234;01.02.2024;0,5;31.12.2024\n", ["x", "t"])
    assert table.row(0) == (1.234, date(2024, 2, 1))


def test_none_is_a_level_in_text_and_missing_among_numbers(read):
    table = read("drug,x\nNone,1\naspirin,None\n", ["drug", "x"])
    assert table.rows() == [("None", 1), ("aspirin", None)]


def test_long_identifiers_stay_distinct(read):
    table = read("id\n" + "".join(f"{10**20 + i}\n" for i in range(3)), ["id"])
    assert table["id"].n_unique() == 3


@pytest.mark.parametrize(
    "ids",
    [["1.1", "1.10"], ["007", "7"], ["1e3", "1000"], ["true", "TRUE"], ["2001-01-02"], [3, -12]],
)
def test_identifiers_stay_as_they_are_written(tmp_path, ids):
    table = pl.DataFrame({"id": ids, "x": 1.5})
    table.write_csv(tmp_path / "table.csv")
    table.write_excel(tmp_path / "table.xlsx")
    for data in (table, *tmp_path.iterdir()):
        assert_frame_equal(read_table(data, ["id", "x"], identifiers=["id"]), table)


def test_timestamps_keep_their_clock_and_zone(read):
    table = read("a,b\n1/13/2024 12:05 AM,2024-01-01T10:00:00.5+02:00\n", ["a", "b"])
    assert table["a"][0] == datetime(2024, 1, 13, 0, 5)
    assert table["b"][0].isoformat() == "2024-01-01T08:00:00.500000+00:00"


def test_stray_text_survives_reading_so_that_it_can_be_named(read):
    table = read("x\n1.5\n2.5\n<0.1\n3.5\n", ["x"])
    with pytest.raises(DataError, match=r"row 2 \('<0.1'\)"):
        Column.learn(table["x"])


def test_parquet(tmp_path):
    CLEAN.rename(str.upper).write_parquet(tmp_path / "[1].parquet")
    assert_frame_equal(read_table(tmp_path / "[1].parquet", CLEAN.columns), CLEAN)


def test_a_spreadsheet_with_a_title_on_its_second_sheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("notes").write(0, 0, "See the next sheet")
        book.add_worksheet("data").write(0, 0, "Survey")
        CLEAN.write_excel(book, "data", position="B3")
    assert_frame_equal(read_table(tmp_path / "book.xlsx", CLEAN.columns), CLEAN)


def test_a_spreadsheet_keeps_every_digit_beside_a_missing_mark(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["x", 1.234567e-11, "?", 0.1234567890123])
    assert read_table(tmp_path / "book.xlsx", ["x"])["x"].to_list() == [
        1.234567e-11,
        None,
        0.1234567890123,
    ]


@pytest.mark.parametrize("content", [b"PAR1 cut short", b"PK\x03\x04 cut short", bytes(range(256))])
def test_a_damaged_file_is_a_data_error(read, content):
    with pytest.raises(DataError, match=r"table\.csv"):
        read(content, ["x"])


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(DataError, match=r"absent\.csv"):
        read_table(tmp_path / "absent.csv", ["x"])


@given(
    numbers=st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=8),
    separator=st.sampled_from(",;\t"),
    comma=st.booleans(),
)
def test_numbers_come_back_exactly(tmp_path_factory, numbers, separator, comma):
    table = pl.DataFrame({"x": [0.5, *numbers], "note": 'a "b", c; d'})
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    table.write_csv(path, separator=separator, decimal_comma=comma)
    assert_frame_equal(read_table(path, table.columns), table, check_exact=True)
