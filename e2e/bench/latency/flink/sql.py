"""The workloads in Flink SQL. Each is the nearest form that answers as soon as a row arrives."""

from bench.latency import cases
from bench.latency.engine import Job
from bench.peers.flink import create_table

_ROW = "id BIGINT, account INT, amount BIGINT"
_WINDOW_START = f"ms / {cases.WINDOW_SECONDS * 1000} * {cases.WINDOW_SECONDS}"
_COLUMNS = {
    "stateless": f"{_ROW}, cents BIGINT",
    "window": """
        account INT, opened BIGINT, payments BIGINT, total BIGINT,
        PRIMARY KEY (account, opened) NOT ENFORCED""",
    "dedup": _ROW,
    "join": f"{_ROW}, owner STRING",
}
_SELECTS = {
    "stateless": "SELECT id, account, amount, amount * 100 FROM payments",
    # TUMBLE waits for the window's end, and its experimental early firing retracts each update.
    "window": f"""
        SELECT account, opened, COUNT(*), SUM(amount)
        FROM (SELECT *, {_WINDOW_START} AS opened FROM payments) GROUP BY account, opened""",
    # In the order of event time, a row would wait for the watermark.
    "dedup": """
        SELECT id, account, amount
        FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY id ORDER BY seen) AS place FROM payments)
        WHERE place = 1""",
    # Files serve no lookup join, and a regular join would keep every payment in its state.
    "join": """
        SELECT id, p.account, amount, owner
        FROM payments p, LATERAL TABLE (accounts_at(p.seen)) a WHERE p.account = a.account""",
}
# Neither of those forms heeds a watermark, so a time to live bounds their state instead.
STATE_SECONDS = {
    "window": cases.WINDOW_SECONDS + cases.WATERMARK_SECONDS,
    "dedup": cases.WATERMARK_SECONDS,
}


def tables(job: Job) -> str:
    kafka = {"connector": "kafka", "properties.bootstrap.servers": job.broker}
    kafka["value.format"] = "json"
    source = kafka | {"topic": job.input, "scan.startup.mode": "earliest-offset"}
    sink = kafka | {
        "topic": job.output,
        # Kafka 4's producer otherwise waits 5 ms for more records.
        "properties.linger.ms": "0",
        # As the other engines. A transaction would hold rows until the checkpoint.
        "sink.delivery-guarantee": "at-least-once",
    }
    if job.workload == "window":
        sink |= {"connector": "upsert-kafka", "key.format": "json"}
    accounts = {"connector": "filesystem", "format": "csv", "path": str(job.accounts)}
    return ";\n".join(
        [
            create_table("payments", f"{cases.PAYMENT_SCHEMA}, seen AS PROCTIME()", source),
            create_table("accounts", f"{cases.ACCOUNT_SCHEMA}, seen AS PROCTIME()", accounts),
            create_table("answers", _COLUMNS[job.workload], sink),
        ]
    )


def insert(job: Job) -> str:
    return f"INSERT INTO answers {_SELECTS[job.workload]}"
