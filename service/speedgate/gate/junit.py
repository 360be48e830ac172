"""The gate's report as JUnit XML, which CI systems show as tests."""

import xml.etree.ElementTree as ET

from speedgate.gate.tables import explanation, interval, verdict_text
from speedgate.model import Outcome, Report, Row, Verdict
from speedgate.render.figures import amount, percent
from speedgate.render.text import printable


def junit(report: Report) -> str:
    """One test for each row, and one for the outcome, which also fails when no row does."""
    suite = ET.Element("testsuite", name="speedgate")
    whole = ET.SubElement(suite, "testcase", classname="speedgate", name="outcome")
    summary = printable(f"{report.outcome}: {report.summary}")
    text = printable("\n".join([summary, report.next_step, *report.notes]))
    if report.outcome is not Outcome.PASS:
        ET.SubElement(whole, "failure", type=report.outcome, message=summary).text = text
    ET.SubElement(whole, "system-out").text = text
    suite.extend(map(_case, report.rows))
    suite.set("tests", str(len(suite)))
    for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    root = ET.Element("testsuites", suite.attrib)
    root.append(suite)
    ET.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ET.tostring(root, encoding="unicode")}\n'


def _case(row: Row) -> ET.Element:
    name = row.title.removeprefix(f"{row.suite}/")
    case = ET.Element("testcase", classname=printable(row.suite), name=printable(name))
    first = verdict_text(row)
    if row.base is not None and row.head is not None:
        first += f": {amount(row.base, row.unit)} to {amount(row.head, row.unit)}"
    if row.change is not None:
        first += f", {percent(row.change, '+')}"
    if row.detectable is not None:
        first += f" ({interval(row.low, row.high)}), detectable {percent(row.detectable)}"
    text = printable("\n".join(filter(None, [first, explanation(row), row.rule, row.reproduce])))
    if row.blocks:
        tag = "failure" if row.verdict is Verdict.REGRESSED else "error"
        ET.SubElement(case, tag, type=row.verdict, message=first).text = text
    elif not row.compared:
        ET.SubElement(case, "skipped", message=first)
    ET.SubElement(case, "system-out").text = text
    return case
