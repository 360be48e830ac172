import gzip

import pytest

from speedgate.suites._graph_files import text
from speedgate.suites._graph_files.text import GraphFileError
from speedgate.suites._graphs import read_graph

# Every spelling below is of one graph, whose ids sort into this order.
EDGES = [[0, 1, 2, 0], [1, 2, 0, 2]]
PLAIN = "5 20\n20 100\n100 5\n5 100\n"
NAMES = "ann bob\nbob cy\ncy ann\nann cy\n"
CSV = PLAIN.replace(" ", ",")

SPELLINGS = {
    "spaces": PLAIN,
    "aligned": "  5   20\n 20  100\n100    5\n  5  100",
    "tabs": PLAIN.replace(" ", "\t"),
    "commas": CSV,
    "commas and spaces": PLAIN.replace(" ", ", "),
    "semicolons with decimal commas": PLAIN.replace(" ", ";").replace("\n", ";0,5\n"),
    "spaces with decimal commas": PLAIN.replace("\n", " 0,5\n"),
    "pipes": PLAIN.replace(" ", "|"),
    "quotes": '"5","20"\n"20","100"\n"100","5"\n"5","100"\n',
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "comments": "# Nodes: 3\n% directed\n\n" + PLAIN.replace("\n", " # why\n", 1) + "// end\n",
    "weights": PLAIN.replace("\n", " 0.25 1999\n"),
    "networkx": PLAIN.replace("\n", " {'weight': 2, 'x': 1}\n", 2),
    "numpy": "5.0e+00 2.0e+01\n2.0e+01 1.0e+02\n1.0e+02 5.0e+00\n5.0e+00 1.0e+02\n",
    "ids beyond 64 bits": PLAIN.replace("100", str(2**70)),
    "unknown header": "paper,reference\n" + CSV,
    "spreadsheet": "My graph,,\n,,\nSource,Target,\n" + CSV.replace("\n", ",\n") + ",,\n",
    "named columns": "w,to,from\n1,20,5\n,100,20\n1,5,100\n1,100,5\n",
    "pandas index": ",src,dst\n0,5,20\n1,20,100\n2,100,5\n3,5,100\n",
    "text ids": NAMES,
    "text ids with a header": "Friends\nFromNodeId ToNodeId\n" + NAMES,
    "text ids with spaces": NAMES.replace(" ", ",").replace("ann", "ann lee"),
    "text ids with commas": NAMES.replace(" ", "\t").replace("ann", "ann, jr"),
    "no-break spaces": PLAIN.replace(" ", "\xa0"),
    "grouped digits": "1_005\t1_020\n1_020\t1_100\n1_100\t1_005\n1_005\t1_100\n".replace(
        "_", "\xa0"
    ),
    "mixed ids": NAMES.replace("ann", "12").replace("bob", "13"),
    "bom": PLAIN.encode("utf-8-sig"),
    "utf-16": PLAIN.encode("utf-16"),
    "windows-1252": NAMES.replace("cy", "cé").encode("cp1252"),
    "gzip": gzip.compress(PLAIN.encode()),
}

REFUSALS = {
    "empty": ("", "holds no edges"),
    "only comments": ("# nothing\n", "holds no edges"),
    "only a header": ("source,target\n", "holds no edges"),
    "one column": ("1\n2\n3\n", "line 1 .* no node id in field 2"),
    "cut short": (PLAIN + "7", "line 5 .* no node id in field 2"),
    "missing value": (CSV + "NA,5\n", "line 5 .* no node id in field 1"),
    "spreadsheet error": (CSV + "#REF!,5\n", "line 5 .* no node id in field 1"),
    "damaged id": (PLAIN * 3 + "5 2O\n", "line 13 .* '2O'"),
    "damaged first line": ("5 2O\n" + PLAIN, "line 1 .* neither a header nor an edge"),
    "fraction": (PLAIN + "0.5 5\n", "line 5 .* '0.5'"),
    "thousands": (PLAIN + "1.000 5\n", "line 5 .* '1.000'"),
    "adjacency list": ("1 2\n2 1 3 4\n3 1\n", "line 2 .* has 4 fields"),
    "counts first": ("3 4\n" + PLAIN, "line 1 .* counts of nodes and edges"),
    "unknown header over text": ("who whom\n" + NAMES, "line 1 .* may be an edge or a header"),
    "unnamed index column": (",a,b\n0,5,20\n1,20,5\n", "line 1 .* `source` and `target`"),
    "binary": (b"PK\x03\x04\x00\x00", "is not text"),
    "truncated gzip": (gzip.compress(PLAIN.encode())[:-9], "cannot be read"),
}


@pytest.fixture
def read(tmp_path):
    def save_and_read(content):
        path = tmp_path / "graph"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_graph(path).edge_index.tolist()

    return save_and_read


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_same_graph(read, name):
    assert read(SPELLINGS[name]) == EDGES


@pytest.mark.parametrize("name", REFUSALS)
def test_a_broken_or_ambiguous_file_is_refused_with_its_cause(read, name):
    content, message = REFUSALS[name]
    with pytest.raises(GraphFileError, match=f"graph: .*{message}"):
        read(content)


def test_loops_and_repeated_edges_are_kept(read):
    assert read("7 7\n7 9\n7 9\n") == [[0, 0, 0], [0, 1, 1]]


def test_lines_beyond_the_sample_are_read_and_checked(read):
    assert read(PLAIN * 100) == [row * 100 for row in EDGES]
    with pytest.raises(GraphFileError, match="line 401"):
        read(PLAIN * 100 + "total 400\n")


def test_the_size_limit_applies_after_decompression(read, monkeypatch):
    monkeypatch.setattr(text, "MAX_BYTES", 1 << 20)
    with pytest.raises(GraphFileError, match="limit of 1 MiB"):
        read(gzip.compress(b"1 2\n" * 300_000))


def test_too_many_lines_are_refused(read):
    with pytest.raises(GraphFileError, match="limit of 5,000,000 lines"):
        read(b"1 2\n" * 5_000_001)


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(GraphFileError, match="cannot be read"):
        read_graph(tmp_path)
