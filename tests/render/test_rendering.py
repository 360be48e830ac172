import csv
import io
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from speedgate.gate.run_report import run_document
from speedgate.render.figures import amount, digits, percent
from speedgate.render.markdown import escape, markdown
from speedgate.render.spreadsheet import spreadsheet
from speedgate.render.tables import Cell, Column, Table
from speedgate.render.terminal import terminal
from speedgate.runs.flat import flat_run
from tests.records import run_of, timing, untimed

HOSTILE = "=x|<b>[bold]*a*[l](u) `c` \x1b[31m $y$ _e_"


def test_a_bytes_counter_is_shown_as_each_variants_gigabytes_per_second():
    moved = timing(0.25, "moves", baseline=1.0, counters={"bytes": 3e9, "rows": 7})
    stock = replace(moved.baselines[0], counters={"bytes": 2e9, "rows": 8})
    alone = timing(0.5, "alone", counters={"bytes": 1e9, "rows": 9})
    run = run_of(replace(moved, baselines=(stock,)), alone, timing(1.0, "plain", baseline=2.0))
    (table,) = run_document(run).tables
    columns = [
        (column.title, [row[position].text for row in table.rows])
        for position, column in enumerate(table.columns)
        if column.title.endswith(("GB/s", "bytes", "rows"))
    ]
    assert columns == [
        ("GB/s", ["12.0", "2.00", ""]),
        ("its GB/s", ["2.00", "", ""]),
        ("rows", ["7 vs 8", "9", ""]),
    ]
    rows = csv.DictReader(io.StringIO(spreadsheet(flat_run(run))))
    rates = [(row["gb_per_s"], row["baseline_gb_per_s"]) for row in rows]
    assert rates == [("12.0", "2.0"), ("2.0", ""), ("", "")]


def test_a_narrow_terminal_folds_names_and_keeps_figures_whole():
    run = run_of(timing(0.00125, "a_long_name" * 5, baseline=0.005))
    table = terminal(run_document(run), width=80).splitlines()[4:]
    assert max(map(len, table)) <= 80
    assert "3.98–4.02" in "".join(table)


def test_users_text_stays_text_in_a_terminal():
    text = terminal(run_document(run_of(untimed("failed", HOSTILE, HOSTILE))))
    assert "\x1b" not in text
    assert text.count(HOSTILE.replace("\x1b", r"\x1b")) == 3


def test_users_text_stays_text_in_markdown():
    run = run_of(replace(untimed("failed", HOSTILE, f"{HOSTILE}\n```\n<i>"), suite=HOSTILE))
    html = MarkdownIt("commonmark").enable("table").render(markdown(run_document(run)))
    assert html.count(r"=x|&lt;b&gt;[bold]*a*[l](u) `c` \x1b[31m $y$ _e_") == 4
    assert "<code>```\n&lt;i&gt;" in html


@pytest.mark.parametrize("text", ["@team", "#12", "https://site.example", ":smile:"])
def test_markdown_mentions_and_links_nobody(text):
    assert text not in escape(text)
    assert escape(text).replace("\N{WORD JOINER}", "") == text


def test_no_formula_or_escape_gets_through_csv():
    text = spreadsheet(flat_run(run_of(untimed("failed", HOSTILE, "\t@SUM(1)\nmore"))))
    (row,) = csv.DictReader(io.StringIO(text))
    assert row["case"] == "'" + HOSTILE.replace("\x1b", r"\x1b")
    assert row["message"] == "'\t@SUM(1)\nmore"


def test_a_negative_number_stays_a_number_in_a_spreadsheet():
    numbers, formulas = ["-3", "-0.25", "-1.5e-07"], ["-1+1", "-1e", "-A1", "-1\n=A1", "+1", "-"]
    rows = tuple((Cell(text),) for text in numbers + formulas)
    found = csv.reader(io.StringIO(spreadsheet(Table("", (Column("=title"),), rows))))
    assert [text for (text,) in found] == ["'=title", *numbers, *(f"'{each}" for each in formulas)]


def test_figures_have_three_significant_digits():
    assert [digits(each) for each in (0.012345, 0.9996, 12.345, 12345, 0)] == [
        "0.0123",
        "1.00",
        "12.3",
        "12,300",
        "0",
    ]
    assert [amount(each) for each in (990e-9, 1.1e-6, 61)] == ["990 ns", "1.10 µs", "61.0 s"]
    assert [percent(each, "+") for each in (-1e-9, 0.111, 3.83)] == ["+0.0%", "+11.1%", "+383%"]
