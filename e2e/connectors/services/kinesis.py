"""One Kinesis stream, as the API reference describes it, with splits, merges and enhanced fan-out.

moto has no subscriptions, never ends a closed shard, and moves its records to the children. Like
the service, this one pages its listings, throttles, and gives empty replies before a shard's end.
"""

import base64
import hashlib
import itertools
import json
import struct
import threading
import time
import zlib
from dataclasses import dataclass, field

NAME = "payments"
ARN = f"arn:aws:kinesis:us-east-1:123456789012:stream/{NAME}"
PAGE = 7
EVENTS_OF_A_SUBSCRIPTION = 40


class Refusal(Exception):
    pass


@dataclass
class Shard:
    id: str
    keys: range
    parents: list
    is_open: bool = True
    records: list = field(default_factory=list)

    def describe(self):
        numbers = {"StartingSequenceNumber": "1"}
        numbers |= {} if self.is_open else {"EndingSequenceNumber": "9" * 56}
        keys = {"StartingHashKey": str(self.keys.start), "EndingHashKey": str(self.keys.stop - 1)}
        parents = dict(zip(["ParentShardId", "AdjacentParentShardId"], self.parents, strict=False))
        return {"ShardId": self.id, "HashKeyRange": keys, "SequenceNumberRange": numbers} | parents

    def place(self, kind, number, timestamp):
        match kind:
            case "TRIM_HORIZON":
                return 0
            case "AFTER_SEQUENCE_NUMBER":
                return sum(int(record["SequenceNumber"]) <= int(number) for record in self.records)
            case "AT_TIMESTAMP":
                return sum(r["ApproximateArrivalTimestamp"] < timestamp for r in self.records)

    def page(self, place, limit=PAGE):
        """Its records, and whether they are the last."""
        is_open, records = self.is_open, self.records[place : place + min(limit, PAGE)]
        return records, not is_open and place + len(records) == len(self.records)


class Stream:
    def __init__(self):
        self.shards, self.consumers, self.retention_hours = {}, {}, 24
        self.fetches = []
        self._numbers, self._calls = itertools.count(10**55, 3), itertools.count(1)
        self._lock = threading.Lock()
        self._add(range(2**127), [])
        self._add(range(2**127, 2**128), [])

    def _add(self, keys, parents):
        id = f"shardId-{next(self._numbers) % 10**12:012}"
        self.shards[id] = Shard(id, keys, [parent.id for parent in parents])
        for parent in parents:
            parent.is_open = False

    def open(self):
        shards = (shard for shard in list(self.shards.values()) if shard.is_open)
        return sorted(shards, key=lambda shard: shard.keys.start)

    def put(self, key, data):
        hashed = int(hashlib.md5(key.encode()).hexdigest(), 16)
        next(shard for shard in self.open() if hashed in shard.keys).records.append(
            {
                "PartitionKey": key,
                "Data": base64.b64encode(data).decode(),
                "SequenceNumber": str(next(self._numbers)),
                "ApproximateArrivalTimestamp": time.time(),
            }
        )

    def split(self, shard):
        middle = (shard.keys.start + shard.keys.stop) // 2
        with self._lock:
            self._add(range(shard.keys.start, middle), [shard])
            self._add(range(middle, shard.keys.stop), [shard])

    def merge(self, low, high):
        with self._lock:
            self._add(range(low.keys.start, high.keys.stop), [low, high])

    def serve(self, request):
        action, asked = request.headers["x-amz-target"].split(".")[1], json.loads(request.body)
        try:
            if "Credential=right/" not in request.headers["authorization"]:
                raise Refusal("UnrecognizedClientException", "The security token is invalid.")
            if asked.get("StreamName", NAME) != NAME:
                raise Refusal("ResourceNotFoundException", "Stream not found.")
            if action == "SubscribeToShard":
                return self._subscribe(request, asked)
            with self._lock:
                reply = getattr(self, action)(**asked)
            request.reply(200, reply)
        except Refusal as refusal:
            request.reply(400, dict(zip(["__type", "message"], refusal.args, strict=True)))

    def _shard(self, id):
        if id not in self.shards:
            raise Refusal("ResourceNotFoundException", f"Shard {id} in stream does not exist")
        return self.shards[id]

    def DescribeStreamSummary(self, **_):
        summary = {"StreamName": NAME, "StreamARN": ARN, "StreamStatus": "ACTIVE"}
        summary["RetentionPeriodHours"] = self.retention_hours
        return {"StreamDescriptionSummary": summary}

    def ListShards(self, NextToken=None, StreamName=None, StreamARN=None):
        if NextToken and StreamName:
            raise Refusal("InvalidArgumentException", "NextToken and StreamName together")
        first, shards = int(NextToken or 0), list(self.shards.values())
        more = {"NextToken": str(first + 2)} if first + 2 < len(shards) else {}
        return {"Shards": [shard.describe() for shard in shards[first : first + 2]]} | more

    def GetShardIterator(self, ShardId, ShardIteratorType, **asked):
        start = asked.get("StartingSequenceNumber"), asked.get("Timestamp")
        return {
            "ShardIterator": f"{ShardId} {self._shard(ShardId).place(ShardIteratorType, *start)}"
        }

    def GetRecords(self, ShardIterator, Limit=PAGE, **_):
        (id, place), call = ShardIterator.split(), next(self._calls)
        if call % 41 == 0:
            raise Refusal("ProvisionedThroughputExceededException", "Rate exceeded")
        if call % 97 == 0:
            raise Refusal("ExpiredIteratorException", "Iterator expired")
        if call % 5 == 0:
            return {
                "Records": [],
                "NextShardIterator": ShardIterator,
                "MillisBehindLatest": 600_000,
            }
        records, is_last = self._shard(id).page(int(place), Limit)
        if records:
            self.fetches.append((time.monotonic(), len(records)))
        more = {} if is_last else {"NextShardIterator": f"{id} {int(place) + len(records)}"}
        return {"Records": records, "MillisBehindLatest": 0} | more

    def RegisterStreamConsumer(self, ConsumerName, StreamARN):
        self.consumers[ConsumerName] = itertools.chain(["CREATING"], itertools.repeat("ACTIVE"))
        return {}

    def DescribeStreamConsumer(self, ConsumerName, StreamARN):
        if ConsumerName not in self.consumers:
            raise Refusal("ResourceNotFoundException", "Consumer not found.")
        consumer = {"ConsumerName": ConsumerName, "ConsumerARN": f"{ARN}/consumer/{ConsumerName}:1"}
        consumer["ConsumerStatus"] = next(self.consumers[ConsumerName])
        return {"ConsumerDescription": consumer}

    def _subscribe(self, request, asked):
        shard, start = self._shard(asked["ShardId"]), asked["StartingPosition"]
        place = shard.place(start["Type"], start.get("SequenceNumber"), start.get("Timestamp"))
        request.begin(200, content_type="application/vnd.amazon.eventstream")
        request.wfile.write(_event("initial-response", {}))
        for _ in range(EVENTS_OF_A_SUBSCRIPTION):
            records, is_last = shard.page(place)
            place += len(records)
            event = {"Records": records, "MillisBehindLatest": 0}
            if not is_last:
                last = shard.records[place - 1]["SequenceNumber"] if place else 0
                event["ContinuationSequenceNumber"] = str(int(last) + 1)
            request.wfile.write(_event("SubscribeToShardEvent", event))
            if is_last:
                return
            time.sleep(0 if records else 0.05)


def _event(kind, payload):
    named = {":message-type": "event", ":event-type": kind, ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in named.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
    return message + struct.pack(">I", zlib.crc32(message))
