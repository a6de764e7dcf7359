"""What an `http` sink posts to."""

import json
import time


class Receiver:
    """Drops repeats by their key. It gives its `refusals` first."""

    def __init__(self):
        self.requests, self.bodies, self.refusals = [], {}, []

    def serve(self, request):
        self.requests.append((time.monotonic(), request.headers, request.body))
        if self.refusals:
            status, headers = self.refusals.pop(0)
            return request.reply(status, {"error": "not now"}, **headers)
        self.bodies.setdefault(request.headers["idempotency-key"], request.body)
        request.reply(204)

    def ids(self):
        return sorted(row["id"] for body in self.bodies.values() for row in json.loads(body))
