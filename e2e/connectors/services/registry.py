"""The part of Confluent's schema registry API that a client needs."""

import base64
import json
from urllib.parse import unquote

USER, PASSWORD = "alice", "registry-secret"


class Registry:
    def __init__(self):
        self.schemas, self.subjects, self.outages = [], {}, 0
        self.is_frozen = False

    def register(self, subject, schema, references=()):
        stored = {"schema": json.dumps(schema), "references": list(references)}
        if stored not in self.schemas:
            self.schemas.append(stored)
        id, versions = self.schemas.index(stored) + 1, self.subjects.setdefault(subject, [])
        versions += [id] * (id not in versions)
        return id

    def schema(self, id):
        return json.loads(self.schemas[id - 1]["schema"])

    def serve(self, request):
        def error(code):
            request.reply(int(str(code)[:3]), {"error_code": code, "message": f"error {code}"})

        login = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        if request.headers["authorization"] != f"Basic {login}":
            return error(401)
        if self.outages:
            self.outages -= 1
            return error(50301)
        match request.command, [unquote(part) for part in request.path.split("/")[1:]]:
            case "GET", ["schemas", "ids", id] if 0 < int(id) <= len(self.schemas):
                request.reply(200, self.schemas[int(id) - 1])
            case "GET", ["subjects", subject, "versions", version] if subject in self.subjects:
                id = self.subjects[subject][-1 if version == "latest" else int(version) - 1]
                request.reply(200, self.schemas[id - 1] | {"id": id, "subject": subject})
            case "POST", ["subjects", subject, "versions"] if self.is_frozen:
                error(409)
            case "POST", ["subjects", subject, "versions"]:
                schema = json.loads(json.loads(request.body)["schema"])
                request.reply(200, {"id": self.register(subject, schema)})
            case "POST", ["subjects", subject] if subject in self.subjects:
                schema = json.loads(json.loads(request.body)["schema"])
                found = [id for id in self.subjects[subject] if self.schema(id) == schema]
                request.reply(200, {"id": found[0]}) if found else error(40403)
            case _, ["schemas" | "subjects", *_]:
                error(40403)
            case _:
                error(404)
