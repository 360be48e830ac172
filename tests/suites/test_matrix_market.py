import gzip

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from speedgate.suites._graph_files.text import GraphFileError
from speedgate.suites._graphs import read_graph

BANNER = "%%MatrixMarket matrix coordinate real general\n"
SYMMETRIC = BANNER.replace("general", "symmetric")
BODY = "4 6 3\n1 2 0.5\n3 1 -2e3\n3 5 0\n"
PLAIN = BANNER + BODY

SPELLINGS = {
    "plain": PLAIN,
    "comments and blank lines": BANNER + "%\n% by me\n\n" + BODY.replace("\n", " % x\n\n% y\n"),
    "a comment first": "% by me\n\n" + PLAIN,
    "one percent sign": PLAIN[1:],
    "any case": PLAIN.upper(),
    "tabs": PLAIN.replace(" ", "\t"),
    "indented": "  " + PLAIN.replace("\n", " \n  "),
    "no last line feed": PLAIN.rstrip(),
    "a pattern with weights": PLAIN.replace("real", "pattern"),
    "crlf and bom": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": PLAIN.encode("utf-16"),
    "gzip": gzip.compress(PLAIN.encode()),
}

REFUSALS = {
    "dense": (PLAIN.replace("coordinate", "array"), "line 1 .* dense array"),
    "short banner": (PLAIN.replace(" general", ""), "line 1 .* not a banner"),
    "unknown field": (PLAIN.replace("real", "text"), "line 1 .* 'text' in place of"),
    "unknown symmetry": (PLAIN.replace("general", "upper"), "line 1 .* 'upper' in place of"),
    "only a banner": (BANNER, "ends before its line of sizes"),
    "no sizes": (PLAIN.replace("4 6 3\n", ""), "line 2 .* rows, columns and entries"),
    "no entries": (BANNER + "4 4 0\n", "holds no edges"),
    "cut short": (PLAIN.replace("3 5 0\n", ""), "line 2 .* declares 3 entries, but 2 follow"),
    "cut within a line": (PLAIN[:-3], "line 5 .* has 2 fields, but real needs 3"),
    "too long": (PLAIN + "1 1 1\n", "line 2 .* declares 3 entries, but 4 follow"),
    "counted from 0": (PLAIN.replace("3 1 -", "3 0 -"), "line 4 .* columns run from 1 to 6"),
    "outside": (PLAIN.replace("3 5 0", "5 3 0"), "line 5 .* rows run from 1 to 4"),
    "damaged index": (PLAIN.replace("1 2 0", "1 2.5 0"), "line 3 .* the column '2.5'"),
    "huge shape": (BANNER + f"{10**12} 1 1\n1 1 1\n", "line 2 .* over the limit"),
    "huge count": (BANNER + f"9 9 {10**12}\n1 1 1\n", "line 2 .* over the limit"),
    "symmetric but not square": (SYMMETRIC + BODY, "line 2 .* not square"),
    "both triangles": (SYMMETRIC + "2 2 2\n1 2 1\n2 1 1\n", r"both \(2, 1\) and \(1, 2\)"),
}


@pytest.fixture
def read(tmp_path):
    def save_and_read(content, name="graph"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_graph(path)

    return save_and_read


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_entries_and_the_declared_shape(read, name):
    graph = read(SPELLINGS[name])
    assert graph.edge_index.tolist() == [[0, 2, 2], [1, 0, 4]]
    assert graph.sources == 4
    assert graph.targets == 6


@pytest.mark.parametrize(
    ("field", "symmetry"),
    [
        ("pattern", "general"),
        ("pattern", "symmetric"),
        ("integer", "symmetric"),
        ("real", "skew-symmetric"),
        ("complex", "hermitian"),
    ],
)
def test_what_scipy_writes_is_read_in_full(tmp_path, field, symmetry):
    half = np.random.default_rng(0).binomial(1, 0.2, (9, 9))
    matrix = {"general": half, "skew-symmetric": half - half.T}.get(symmetry, half + half.T)
    path = tmp_path / "graph.mtx"
    scipy.io.mmwrite(path, scipy.sparse.coo_array(matrix), field=field, symmetry=symmetry)
    assert f"{field} {symmetry}" in path.read_text()
    assert sorted(read_graph(path).edge_index.T.tolist()) == np.argwhere(matrix).tolist()


@pytest.mark.parametrize("name", REFUSALS)
def test_a_broken_file_is_refused_with_its_cause(read, name):
    content, message = REFUSALS[name]
    with pytest.raises(GraphFileError, match=f"graph: .*{message}"):
        read(content)


def test_a_matrix_without_its_banner_is_not_taken_for_an_edge_list(read):
    with pytest.raises(GraphFileError, match="no Matrix Market banner"):
        read(BODY, "graph.mtx")
