import json
import threading
import xml.etree.ElementTree as ET
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from speedgate.db import Database
from tests.records import stored, timing, untimed

BOT, PERSON = {"login": "bot", "type": "Bot"}, {"login": "someone", "type": "User"}


class GitHub(BaseHTTPRequestHandler):
    """The comments of pull request 7, with GitHub's paging, size limit and refusals."""

    def do_GET(self):
        url = urlsplit(self.path)
        if url.path == "/repos/team/lib/pulls":
            ours = parse_qs(url.query)["head"] == ["fork:fix"]
            return self.answer(200, [{"number": 7, "head": {"sha": "d" * 40}}] * ours)
        if url.path != "/repos/team/lib/issues/7/comments":
            return self.answer(403, {"message": "Resource not accessible by integration"})
        query = {key: int(value[0]) for key, value in parse_qs(url.query).items()}
        size, page = min(query.get("per_page", 30), 100), query.get("page", 1)
        more = len(self.server.comments) > size * page
        link = {"Link": f'<{url.path}?page={page + 1}>; rel="next"'} if more else {}
        return self.answer(200, self.server.comments[size * (page - 1) : size * page], link)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["body"]
        comments = self.server.comments
        if self.headers["Authorization"] != "Bearer writer":
            return self.answer(403, {"message": "Resource not accessible by integration"})
        if len(body) > 65_536:
            return self.answer(422, {"message": "Body is too long"})
        if self.command == "POST":
            comments.append({"id": len(comments), "user": BOT, "body": body})
        else:
            comments[int(self.path.removeprefix("/repos/team/lib/issues/comments/"))]["body"] = body
        return self.answer(200, {})

    do_PATCH = do_POST

    def answer(self, status, document, headers=None):
        self.send_response(status)
        for header in (headers or {}).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def comments(sandbox):
    with HTTPServer(("127.0.0.1", 0), GitHub) as server:
        server.comments = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        sandbox.env |= {
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": f"http://127.0.0.1:{server.server_port}",
            "GITHUB_REPOSITORY": "team/lib",
            "GITHUB_REF": "refs/pull/7/merge",
            "GITHUB_TOKEN": "writer",
        }
        yield server.comments
        server.shutdown()


@pytest.fixture
def state(sandbox):
    (sandbox.root / "home").mkdir()
    database = Database.in_file(sandbox.root / "home/speedgate.db")
    stored(database, timing(1.0))
    return database


def test_one_comment_is_kept_up_to_date_on_a_later_page(sandbox, state, comments):
    forged = "<!-- speedgate:gate -->\npasted by a person"
    comments += [{"id": index, "user": PERSON, "body": forged} for index in range(150)]
    sandbox.cli("gate", stored(state, timing(2.0), branch="fix"), "--comment", expect=1)
    assert "Regression" in comments[150]["body"]
    mended = stored(state, timing(1.0), branch="fix")
    sandbox.cli("gate", mended, "--comment")
    assert len(comments) == 151
    assert comments[0]["body"] == forged
    assert "## Pass" in comments[150]["body"]
    sandbox.cli("gate", mended, "--comment", "--comment-key", "arm")
    assert len(comments) == 152


@pytest.mark.parametrize(("commit", "posted"), [("d" * 40, 1), ("e" * 40, 0)])
def test_after_a_forks_workflow_the_comment_finds_its_pull_request(
    sandbox, state, comments, commit, posted
):
    run = {"event": "pull_request", "head_branch": "fix", "head_sha": commit, "pull_requests": []}
    run["head_repository"] = {"full_name": "fork/lib"}
    event = {"repository": {"full_name": "team/lib"}, "workflow_run": run}
    env = {"GITHUB_EVENT_NAME": "workflow_run", "GITHUB_REF": "refs/heads/main"}
    env["GITHUB_EVENT_PATH"] = str(sandbox.write("event.json", json.dumps(event)))
    sandbox.cli("gate", stored(state, timing(1.0), branch="fix"), "--comment", env=env)
    assert len(comments) == posted


def test_a_huge_report_is_cut_to_fit_and_keeps_the_worst_rows(sandbox, state, comments):
    names = [f"{'é' * 60}{index}" for index in range(600)]
    stored(state, *(timing(1.0, name) for name in names))
    run = stored(
        state, *(timing(2.0 + index, name) for index, name in enumerate(names)), branch="fix"
    )
    summary = sandbox.write("summary", "x" * 980_000)
    sandbox.cli("gate", run, "--comment", expect=1, env={"GITHUB_STEP_SUMMARY": str(summary)})
    body = comments[0]["body"]
    assert f"{names[-1]} |" in body
    assert "rows did not fit" in body
    assert 981_000 < summary.stat().st_size <= 1_000_000


@pytest.mark.parametrize(("seconds", "code"), [(1.0, 0), (2.0, 1)])
def test_a_forks_read_only_token_leaves_the_verdict_alone(sandbox, state, comments, seconds, code):
    run = stored(state, timing(seconds), branch="fix")
    done = sandbox.cli("gate", run, "--comment", expect=code, env={"GITHUB_TOKEN": "reader"})
    assert "read-only token" in done.stderr
    assert comments == []


def test_the_report_opens_with_the_verdict_and_folds_unchanged_rows(sandbox, state):
    stored(state, timing(1.0), timing(1.0, "steady"))
    run = stored(state, timing(2.0), timing(1.0, "steady"), branch="fix")
    lines = sandbox.cli("gate", run, "--markdown", "out/r.md", expect=1).stdout.splitlines()
    assert lines[0] == "Regression: suite/work regressed by 100%"
    assert lines[1].startswith("Reproduce it")
    assert "steady" not in "".join(lines)
    opened, folded = (sandbox.folder / "out/r.md").read_text().split("<details>")
    assert "steady" not in opened
    assert "steady" in folded


def test_junit_is_well_formed_whatever_the_names_and_fails_when_inconclusive(sandbox, state):
    run = stored(state, untimed("failed", '<a>&"\x1b', "]]>\x08"), timing(1.0), branch="fix")
    sandbox.cli("gate", run, "--junit", "r.xml", expect=3)
    root = ET.parse(sandbox.folder / "r.xml").getroot()
    assert root.get("tests") == "3"
    assert root.get("failures") == "1"
    assert root.get("errors") == "1"
    sandbox.cli("gate", 1, "--junit", "r.xml", expect=4)
    assert ET.parse(sandbox.folder / "r.xml").find(".//failure").get("type") == "inconclusive"


def test_options_override_the_repositorys_policy(sandbox, state):
    run = stored(state, timing(2.0), branch="fix")
    sandbox.write("speedgate.toml", "threshold = '200%'")
    assert sandbox.json("gate", run)["outcome"] == "pass"
    assert sandbox.json("gate", run, "--threshold", "5%", expect=1)["outcome"] == "regression"


def test_a_report_that_cannot_be_written_is_an_error_and_the_others_are_written(sandbox, state):
    run = stored(state, timing(1.0), branch="fix")
    done = sandbox.cli("gate", run, "--markdown", ".", "--junit", "r.xml", expect=2)
    assert "cannot write" in done.stderr
    assert (sandbox.folder / "r.xml").exists()
