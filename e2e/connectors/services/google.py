"""A stand-in for one bucket of Google Cloud Storage, written from its XML API's reference."""

import threading
import time
from email.utils import formatdate
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

TOKEN = "own"
NAMES_IN_A_PAGE = 3


class Bucket:
    def __init__(self):
        self.objects, self.refused_creations, self._lock = {}, 0, threading.RLock()

    def put(self, name, content):
        with self._lock:
            self.objects[name] = content, time.time()

    def names(self, prefix):
        with self._lock:
            return sorted(name for name in self.objects if name.startswith(prefix))

    def serve(self, request):
        if request.headers["authorization"] != f"Bearer {TOKEN}":
            return request.reply(401)
        url = urlsplit(request.path)
        name = unquote("/".join(url.path.split("/")[2:]))
        if not name:
            return self._list(request, dict(parse_qsl(url.query)))
        with self._lock:
            if request.command == "PUT":
                return self._write(request, name)
            if name not in self.objects:
                return request.reply(404)
            if request.command == "DELETE":
                del self.objects[name]
                return request.reply(204)
            content, written = self.objects[name]
        _read(request, content, written)

    def _write(self, request, name):
        if request.headers["x-goog-if-generation-match"] == "0" and name in self.objects:
            self.refused_creations += 1
            return request.reply(412)
        self.put(name, request.body)
        request.reply(200, etag=self.objects[name][1])

    def _list(self, request, query):
        prefix, after = query.get("prefix", ""), query.get("start-after", "")
        entries = {}
        with self._lock:
            for name, (content, written) in self.objects.items():
                if not name.startswith(prefix) or name <= after:
                    continue
                below, slash, _ = name.removeprefix(prefix).partition("/")
                if slash and "delimiter" in query:
                    folder = f"{prefix}{below}/"
                    entries[folder] = _xml(CommonPrefixes=_xml(Prefix=escape(folder)))
                else:
                    when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(written))
                    facts = _xml(Key=escape(name), Size=len(content), LastModified=when)
                    entries[name] = _xml(Contents=facts)
        left = sorted(name for name in entries if name > query.get("continuation-token", ""))
        page = "".join(entries[name] for name in left[:NAMES_IN_A_PAGE])
        if len(left) > NAMES_IN_A_PAGE:
            page += _xml(NextContinuationToken=escape(left[NAMES_IN_A_PAGE - 1]))
        request.begin(200)
        request.wfile.write(_xml(ListBucketResult=page).encode())


def _read(request, content, written):
    status, headers = 200, {"etag": written, "last_modified": formatdate(written, usegmt=True)}
    if wanted := request.headers["range"]:
        first, last = wanted.removeprefix("bytes=").split("-")
        start = int(first) if first else max(0, len(content) - int(last))
        end = min(int(last) + 1, len(content)) if first and last else len(content)
        if start >= len(content):
            return request.reply(416)
        headers["content_range"] = f"bytes {start}-{end - 1}/{len(content)}"
        status, content = 206, content[start:end]
    request.begin(status, content_length=len(content), **headers)
    if request.command == "GET":
        request.wfile.write(content)


def _xml(**elements):
    return "".join(f"<{tag}>{inside}</{tag}>" for tag, inside in elements.items())
