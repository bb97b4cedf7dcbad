"""A stand-in for GitHub's GraphQL API on a Unix socket, for the real `gh`, with a bare remote beside it."""

import json
import os
import re
import shutil
import tempfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingUnixStreamServer
from threading import Thread

import pytest

from tests.support.daemons import PROGRAMS

HOST = "github.localhost"


class GitHub:
    def __init__(self, project):
        self.project = project
        self.remote = project.root.parent / "remote.git"
        self.pulls = []
        self.before, self.after = {}, {}
        """What to call around an operation, by its name. If it returns a message, the operation fails."""

    def add_remote(self, name, owner):
        """Add a remote whose address is GitHub's, and whose pushes go to the bare repository."""
        url = f"http://{HOST}/{owner}/shop.git"
        self.project.git("remote", "add", name, url)
        self.project.git("config", "--add", f"url.{self.remote}.pushInsteadOf", url)

    def branches(self):
        listed = self.project.git("-C", self.remote, "branch", "--format=%(refname:short) %(objectname)")
        return dict(map(str.split, listed.splitlines()))

    def answer(self, query, variables):
        name = re.search(r"(?:query|mutation) (\w+)", query)[1]
        if not (failure := self.before.get(name, lambda: None)()):
            data = getattr(self, re.sub("[A-Z]", lambda letter: "_" + letter[0].lower(), name))(variables)
            failure = self.after.get(name, lambda: None)()
        return {"errors": [{"message": failure}]} if failure else {"data": data}

    def _repository_info(self, variables):
        owner = variables["owner"]
        fields = {"id": owner, "name": variables["name"], "owner": {"login": owner}}
        return {"repository": fields | {"defaultBranchRef": {"name": "main"}, "viewerPermission": "WRITE"}}

    def _pull_request_list(self, variables):
        states = variables.get("state") or variables.get("states") or ["OPEN"]
        branch = variables.get("headBranch") or variables["headRefName"]
        nodes = [each for each in self.pulls if each["headRefName"] == branch and each["state"] in states]
        page = {"totalCount": len(nodes), "nodes": nodes, "pageInfo": {"hasNextPage": False}}
        return {"repository": {"pullRequests": page}}

    _pull_request_for_branch = _pull_request_list

    def _pull_request_create(self, variables):
        given, number = variables["input"], len(self.pulls) + 1
        branch = given["headRefName"].rpartition(":")[2]
        url = f"http://{HOST}/{given['repositoryId']}/shop/pull/{number}"
        head = {"head": given["headRefName"], "headRefName": branch, "headRefOid": self.branches()[branch]}
        self.pulls.append(given | head | {"id": str(number), "number": number, "url": url, "state": "OPEN"})
        return {"createPullRequest": {"pullRequest": {"id": str(number), "url": url}}}


@contextmanager
def serve_github(project):
    """Put `gh` on the project's PATH, with all its requests sent to a new stand-in."""
    if not (program := shutil.which("gh", path=PROGRAMS)):
        pytest.skip("gh is not installed: `make programs` does that")
    github = GitHub(project)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body = json.dumps(github.answer(request["query"], request.get("variables"))).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    project.git("init", "--quiet", "--bare", github.remote)
    github.add_remote("origin", "me")
    project.git("push", "--quiet", "--set-upstream", "origin", "main")
    # A socket's path must be short, which that of a test's own folder is not.
    with (
        tempfile.TemporaryDirectory() as folder,
        ThreadingUnixStreamServer(f"{folder}/api", Handler) as server,
    ):
        Path(folder, "gh").symlink_to(program)
        project.write(project.home / ".config/gh/config.yml", f"version: 1\nhttp_unix_socket: {folder}/api\n")
        project.environ["PATH"] = f"{folder}{os.pathsep}{project.environ['PATH']}"
        project.environ |= {"GH_HOST": HOST, "GH_TOKEN": "dummy-token", "GH_TELEMETRY": "false"}
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield github
        finally:
            server.shutdown()
