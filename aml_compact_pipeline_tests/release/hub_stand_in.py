"""As much of the Hub's HTTP API as a push and a download use, on loopback, with faults on request."""

import base64
import hashlib
import json
import re
import socket
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

REPO = r"(?P<repo>[^/]+/[^/]+)"
LICENCES = ("cdla-sharing-1.0", "mit", "other")
CHUNK = 1 << 16


def packed(body):
    """Xet's chunks, uncompressed: each has a version, its stored size, a scheme and its own size in front."""
    chunks = (body[start : start + CHUNK] for start in range(0, len(body), CHUNK))
    return b"".join((b"\0" + len(chunk).to_bytes(3, "little")) * 2 + chunk for chunk in chunks)


@dataclass
class Repo:
    private: bool
    commits: dict = field(default_factory=dict)
    tags: dict = field(default_factory=dict)
    head: str = ""

    def commit(self, files):
        self.head = hashlib.sha1(f"{id(self)} {len(self.commits)}".encode()).hexdigest()
        self.commits[self.head] = files
        return self.head

    def resolve(self, revision):
        sha = self.head if revision in (None, "main") else self.tags.get(revision, revision)
        return sha if sha in self.commits else None

    @property
    def files(self):
        return self.commits[self.head]


class Hub(ThreadingHTTPServer):
    """`faults[route]` lists what the next calls of that route meet: a status, `drop` (before the body is
    read), `lose_answer` (after the work is done), a function to run first, or a status and its headers.
    With `xet` it offers Parquet files through Xet, and is its own content store."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.objects, self.faults, self.calls, self.tokens = {}, {}, {}, [], set()
        self.xet, self.xorbs = False, []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def add_repo(self, name, private=True, files=None):
        self.repos[name] = Repo(private)
        self.repos[name].commit({".gitattributes": b"", **(files or {})})
        return self.repos[name]


class Handler(BaseHTTPRequestHandler):
    ROUTES = (
        ("create", r"/api/repos/create"),
        ("validate", r"/api/validate-yaml"),
        ("preupload", rf"/api/datasets/{REPO}/preupload/main"),
        ("batch", rf"/datasets/{REPO}\.git/info/lfs/objects/batch"),
        ("upload", r"/objects/(?P<oid>\w+)"),
        ("commit", rf"/api/datasets/{REPO}/commit/main"),
        ("tag", rf"/api/datasets/{REPO}/tag/(?P<revision>\w+)"),
        ("xet_token", rf"/api/datasets/{REPO}/xet-(?:read|write)-token/.+"),
        ("xorb", r"/v1/xorbs/default/\w+"),
        ("shard", r"/v1/shards"),
        ("terms", r"/v1/reconstructions/(?P<oid>\w+)"),
        ("chunks", r"/chunks/(?P<oid>\w+)"),
        ("info", rf"/api/datasets/{REPO}(/revision/(?P<revision>.+))?"),
        ("fetch", rf"/datasets/{REPO}/resolve/(?P<revision>[^/]+)/(?P<name>.+)"),
    )

    def log_message(self, *arguments):
        pass

    def handle_any(self):
        path = unquote(urlsplit(self.path).path)
        matches = ((name, re.fullmatch(pattern, path)) for name, pattern in self.ROUTES)
        route, match = next(((name, match) for name, match in matches if match), (None, None))
        if route is None:
            return self.answer(404, {})
        self.server.calls.append(route)
        self.server.tokens.add(self.headers.get("Authorization"))
        fault = (self.server.faults.get(route) or [None]).pop(0)
        length = int(self.headers.get("Content-Length", 0))
        if fault == "drop":
            self.rfile.read(length // 2)
            return self.connection.shutdown(socket.SHUT_RDWR)
        self.body = self.rfile.read(length)
        if isinstance(fault, int):
            return self.answer(fault, b"<html>refused</html>", {"Retry-After": "0"})
        if isinstance(fault, tuple):
            return self.answer(fault[0], {"error": "refused"}, fault[1])
        if callable(fault):
            fault()
        arguments = match.groupdict()
        if "repo" in arguments:
            arguments["repo"] = self.server.repos.get(arguments["repo"])
            if arguments["repo"] is None:
                return self.answer(404, {}, {"X-Error-Code": "RepoNotFound"})
            if "revision" in arguments:
                arguments["revision"] = arguments["repo"].resolve(arguments["revision"])
                if arguments["revision"] is None:
                    return self.answer(404, {}, {"X-Error-Code": "RevisionNotFound"})
        result = getattr(self, route)(**arguments)
        return self.connection.shutdown(socket.SHUT_RDWR) if fault == "lose_answer" else self.answer(*result)

    do_GET = do_HEAD = do_POST = do_PUT = handle_any

    def answer(self, status, body, headers=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def create(self):
        asked = json.loads(self.body)
        name = f"{asked['organization']}/{asked['name']}"
        status = 409 if name in self.server.repos else 200
        if status == 200:
            self.server.add_repo(name, asked.get("visibility") == "private")
        return status, {"url": f"{self.server.url}/datasets/{name}"}

    def validate(self):
        licence = re.search(r"^license: (.*)$", json.loads(self.body)["content"], re.MULTILINE)
        if licence and licence[1].strip("\"'") not in LICENCES:
            return 400, {"errors": [{"message": f'"license" must be one of [{", ".join(LICENCES)}]'}]}
        return 200, {}

    def xet_token(self, repo):
        url, expiry = self.server.url, int(time.time()) + 3600
        headers = {"X-Xet-Cas-Url": url, "X-Xet-Access-Token": "short", "X-Xet-Token-Expiration": expiry}
        return 200, {"casUrl": url, "accessToken": "short", "exp": expiry}, headers

    def xorb(self):
        self.server.xorbs.append(self.body)
        return 200, {"was_inserted": True}

    def shard(self):
        return 200, {"result": 1}

    def terms(self, oid):
        body = self.server.objects[oid]
        if int(re.search(r"\d+", self.headers.get("Range", "0"))[0]) >= len(body):
            return 416, {}
        chunks = {"start": 0, "end": -(-len(body) // CHUNK)}
        place = {
            "url": f"{self.server.url}/chunks/{oid}",
            "url_range": {"start": 0, "end": len(packed(body)) - 1},
        }
        return 200, {
            "offset_into_first_range": 0,
            "terms": [{"hash": oid, "unpacked_length": len(body), "range": chunks}],
            "fetch_info": {oid: [{"range": chunks, **place}]},
        }

    def chunks(self, oid):
        return 200, packed(self.server.objects[oid])

    def preupload(self, repo):
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {path: "lfs" if path.endswith(".parquet") else "regular" for path in paths}
        return 200, {
            "files": [{"path": p, "uploadMode": mode, "shouldIgnore": False} for p, mode in modes.items()]
        }

    def batch(self, repo):
        objects = json.loads(self.body)["objects"]
        for each in objects:
            if each["oid"] not in self.server.objects:
                each["actions"] = {"upload": {"href": f"{self.server.url}/objects/{each['oid']}"}}
        return 200, {"transfer": "basic", "objects": objects}

    def upload(self, oid):
        if hashlib.sha256(self.body).hexdigest() != oid:
            return 400, {"error": "the bytes do not match their hash"}
        self.server.objects[oid] = self.body
        return 200, {}

    def commit(self, repo):
        header, *operations = map(json.loads, self.body.splitlines())
        if header["value"].get("parentCommit", repo.head) != repo.head:
            return 412, {"error": "A commit has happened since."}
        files = dict(repo.files)
        for operation in operations:
            value = operation["value"]
            if operation["key"] == "deletedFile":
                del files[value["path"]]
            elif operation["key"] == "lfsFile":
                files[value["path"]] = self.server.objects[value["oid"]]
            else:
                files[value["path"]] = base64.b64decode(value["content"])
        sha = repo.commit(files)
        name = next(name for name, each in self.server.repos.items() if each is repo)
        return 200, {"commitOid": sha, "commitUrl": f"{self.server.url}/datasets/{name}/commit/{sha}"}

    def tag(self, repo, revision):
        name = json.loads(self.body)["tag"]
        if name in repo.tags:
            return 409, {"error": "Tag reference exists already"}
        repo.tags[name] = revision
        return 200, {}

    def info(self, repo, revision):
        siblings = [{"rfilename": name} for name in repo.commits[revision]]
        return 200, {"id": "any/repo", "sha": revision, "private": repo.private, "siblings": siblings}

    def fetch(self, repo, revision, name):
        if name not in repo.commits[revision]:
            return 404, {}, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": revision}
        body = repo.commits[revision][name]
        oid = hashlib.sha256(body).hexdigest()
        headers = {"X-Repo-Commit": revision, "ETag": f'"{oid}"'}
        if self.server.xet and name.endswith(".parquet"):
            token = f"{self.server.url}/api{self.path.partition('/resolve/')[0]}/xet-read-token/{revision}"
            headers |= {"X-Xet-Hash": oid, "X-Xet-Refresh-Route": token}
        return 200, body, headers
