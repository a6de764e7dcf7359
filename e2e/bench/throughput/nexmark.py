"""Nexmark's queries about an auction site, as Spark SQL states them on a stream.

Where a query asks for the highest or the latest, further columns break ties, so that there is
one right answer.
"""

from bench.queries import Lookup, Query, Table

LEFT_OUT = {
    "q4": "a running average of highest bids: Spark chains aggregates only by windows",
    "q6": "an average of each seller's last ten sales: Spark has no OVER on a stream",
}

DELAY_SECONDS = 4
# No auction lasts this long. Stating it lets an engine drop old bids from a join's state.
LONGEST_AUCTION_SECONDS = 1


def _table(name: str, columns: str) -> Table:
    return Table(name, f"{columns}, date_time TIMESTAMP, extra STRING", "date_time", DELAY_SECONDS)


PERSON = _table(
    "person",
    "id BIGINT, name STRING, email_address STRING, credit_card STRING, city STRING, state STRING",
)
AUCTION = _table(
    "auction",
    "id BIGINT, item_name STRING, description STRING, initial_bid BIGINT, reserve BIGINT, "
    "expires TIMESTAMP, seller BIGINT, category BIGINT",
)
BID = _table("bid", "auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING")

_BANDS = {
    "all": "",
    "low": " FILTER (WHERE price < 10000)",
    "middle": " FILTER (WHERE price >= 10000 AND price < 1000000)",
    "high": " FILTER (WHERE price >= 1000000)",
}
_DAY = "date_format(date_time, 'yyyy-MM-dd')"
_MINUTE = "date_format(date_time, 'HH:mm')"
_BID_COUNTS = ", ".join(f"count(*){rows} AS {band}_bids" for band, rows in _BANDS.items())
# Spark refuses count(DISTINCT) on a stream, but keeps a set.
_SPARK_DISTINCT = "size(collect_set({column}){rows})"
_FLINK_DISTINCT = "count(DISTINCT {column}){rows}"


def _tumble(table: str) -> str:
    return f"TUMBLE(TABLE {table}, DESCRIPTOR(date_time), INTERVAL '10' SECOND)"


def _ranked(rows: str, partition: str, order: str) -> str:
    """Flink plans this as a top-N once `place` is bounded."""
    place = f"ROW_NUMBER() OVER (PARTITION BY {partition} ORDER BY {order})"
    return f"(SELECT *, {place} AS place FROM {rows})"


def _daily_statistics(keys: list[str], more: list[str]) -> Query:
    def sql(distinct: str) -> str:
        counts = [
            f"{distinct.format(column=column, rows=rows)} AS {band}_{column}s"
            for column in ("bidder", "auction")
            for band, rows in _BANDS.items()
        ]
        columns = ", ".join([*keys, f"{_DAY} AS bid_day", *more, _BID_COUNTS, *counts])
        return f"SELECT {columns} FROM bid GROUP BY {', '.join([*keys, _DAY])}"

    return Query((BID,), sql(_SPARK_DISTINCT), sql(_FLINK_DISTINCT), key_columns=len(keys) + 1)


_AUCTION_DETAILS = "item_name, description, initial_bid, reserve, expires, seller, category"
_BIDS_IN_TIME = f"""auction a JOIN bid b ON a.id = b.auction AND b.date_time >= a.date_time
    AND b.date_time <= a.date_time + INTERVAL '{LONGEST_AUCTION_SECONDS}' SECOND
    AND b.date_time <= a.expires"""
# A time that is only a value, and no longer one that a watermark follows.
_SPARK_BID_TIME = "timestamp_micros(unix_micros(b.date_time))"
_FLINK_BID_TIME = "CAST(b.date_time AS TIMESTAMP(3))"

QUERIES = {
    # Every bid, as it is.
    "q0": Query((BID,), "SELECT auction, bidder, price, date_time, extra FROM bid"),
    # Prices in another currency.
    "q1": Query(
        (BID,), "SELECT auction, bidder, 0.908 * price AS euros, date_time, extra FROM bid"
    ),
    # The bids of a few auctions.
    "q2": Query((BID,), "SELECT auction, price FROM bid WHERE mod(auction, 123) = 0"),
    # Who sells in one category from three states. The generator spells states in lower case.
    "q3": Query(
        (AUCTION, PERSON),
        """SELECT p.name, p.city, p.state, a.id FROM auction a JOIN person p ON a.seller = p.id
        WHERE a.category = 10 AND p.state IN ('or', 'id', 'ca')""",
    ),
    # The auction with most bids in the last 10 seconds, every 2 seconds.
    "q5": Query(
        (BID,),
        """SELECT top.auction, top.bids, window.end AS closed FROM (
            SELECT window, max(struct(bids, auction)) AS top FROM (
                SELECT window, auction, count(*) AS bids
                FROM bid GROUP BY window(date_time, '10 seconds', '2 seconds'), auction)
            GROUP BY window)""",
        "SELECT auction, bids, window_end FROM "
        + _ranked(
            """(SELECT window_start, window_end, auction, count(*) AS bids
            FROM HOP(TABLE bid, DESCRIPTOR(date_time), INTERVAL '2' SECOND, INTERVAL '10' SECOND)
            GROUP BY window_start, window_end, auction)""",
            "window_start, window_end",
            "bids DESC, auction DESC",
        )
        + " WHERE place = 1",
        has_watermark=True,
        ends_with_time=True,
    ),
    # The highest bid of each 10 seconds.
    "q7": Query(
        (BID,),
        """SELECT top.*, window.end AS closed FROM (
            SELECT window, max(struct(price, auction, bidder, date_time, extra)) AS top
            FROM bid GROUP BY window(date_time, '10 seconds'))""",
        "SELECT price, auction, bidder, date_time, extra, window_end FROM "
        + _ranked(
            _tumble("bid"), "window_start, window_end", "price DESC, auction DESC, bidder DESC"
        )
        + " WHERE place = 1",
        has_watermark=True,
        ends_with_time=True,
    ),
    # People who open an auction in the same 10 seconds in which they register.
    "q8": Query(
        (PERSON, AUCTION),
        """SELECT p.id, p.name, p.window.end AS closed
        FROM (SELECT window, id, name FROM person
            GROUP BY window(date_time, '10 seconds'), id, name) p
        JOIN (SELECT window, seller FROM auction
            GROUP BY window(date_time, '10 seconds'), seller) a
        ON p.id = a.seller AND p.window = a.window""",
        f"""SELECT p.id, p.name, p.window_end
        FROM (SELECT window_start, window_end, id, name FROM {_tumble("person")}
            GROUP BY window_start, window_end, id, name) p
        JOIN (SELECT window_start, window_end, seller FROM {_tumble("auction")}
            GROUP BY window_start, window_end, seller) a
        ON p.id = a.seller AND p.window_start = a.window_start AND p.window_end = a.window_end""",
        has_watermark=True,
        ends_with_time=True,
    ),
    # Each auction with its winning bid: the highest, and of those the earliest.
    "q9": Query(
        (AUCTION, BID),
        f"""SELECT id, {_AUCTION_DETAILS}, extra,
            -best.rebate AS price, best.bid_time, best.bidder, best.bid_extra, window.end AS closed
        FROM (
            SELECT window, id, {_AUCTION_DETAILS}, extra,
                min(struct(-price AS rebate, bid_time, bidder, bid_extra)) AS best
            FROM (SELECT a.*, b.price, b.bidder, {_SPARK_BID_TIME} AS bid_time,
                b.extra AS bid_extra FROM {_BIDS_IN_TIME})
            GROUP BY window(date_time, '10 seconds'), id, {_AUCTION_DETAILS}, extra)""",
        f"""WITH offers AS (
            SELECT a.*, b.price, b.bidder, {_FLINK_BID_TIME} AS bid_time, b.extra AS bid_extra
            FROM {_BIDS_IN_TIME})
        SELECT id, {_AUCTION_DETAILS}, extra, price, bid_time, bidder, bid_extra, window_end
        FROM """
        + _ranked(
            _tumble("offers"),
            "window_start, window_end, id",
            "price DESC, bid_time, bidder, bid_extra",
        )
        + " WHERE place = 1",
        has_watermark=True,
        ends_with_time=True,
    ),
    # Every bid with the day and minute that would name its folder. No file is written.
    "q10": Query(
        (BID,),
        f"""SELECT auction, bidder, price, date_time, extra,
            {_DAY} AS bid_day, {_MINUTE} AS bid_minute FROM bid""",
    ),
    # The bids in each of a bidder's sessions.
    "q11": Query(
        (BID,),
        """SELECT bidder, count(*) AS bids, session_window.start AS opened,
            session_window.end AS closed
        FROM bid GROUP BY bidder, session_window(date_time, '10 seconds')""",
        """SELECT bidder, count(*) AS bids, window_start, window_end
        FROM SESSION(TABLE bid PARTITION BY bidder, DESCRIPTOR(date_time), INTERVAL '10' SECOND)
        GROUP BY bidder, window_start, window_end""",
        has_watermark=True,
        ends_with_time=True,
    ),
    # A bidder's bids in each 10 seconds of the wall clock. Flink's TUMBLE would lose the last.
    "q12": Query(
        (BID,),
        """SELECT bidder, window.start AS opened, count(*) AS bids
        FROM (SELECT bidder, current_timestamp() AS seen FROM bid)
        GROUP BY bidder, window(seen, '10 seconds')""",
        """SELECT bidder, opened, count(*) AS bids
        FROM (SELECT bidder, UNIX_TIMESTAMP() / 10 * 10 AS opened FROM bid)
        GROUP BY bidder, opened""",
        key_columns=2,
        by_wall_clock=True,
    ),
    # Each bid with a row of a static table.
    "q13": Query(
        (BID,),
        """SELECT auction, bidder, price, date_time, label
        FROM bid JOIN labels ON mod(auction, 10000) = id""",
        "SELECT auction, bidder, price, date_time, label_of(mod(auction, 10000)) FROM bid",
        lookup=Lookup("labels", 10_000),
    ),
    # Bids in a range of prices, with the part of the day and a count of one letter.
    "q14": Query(
        (BID,),
        """SELECT auction, bidder, 0.908 * price AS euros,
            CASE WHEN hour(date_time) BETWEEN 8 AND 18 THEN 'day'
                WHEN hour(date_time) <= 6 OR hour(date_time) >= 20 THEN 'night'
                ELSE 'other' END AS part_of_day,
            date_time, extra, char_length(extra) - char_length(replace(extra, 'c', '')) AS letters
        FROM bid WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000""",
    ),
    # Each day's bids, bidders and auctions, by bands of price.
    "q15": _daily_statistics([], []),
    # The same for each channel.
    "q16": _daily_statistics(["channel"], [f"max({_MINUTE}) AS last_minute"]),
    # Each auction's bids and prices, by day.
    "q17": Query(
        (BID,),
        f"""SELECT auction, {_DAY} AS bid_day, {_BID_COUNTS}, min(price) AS lowest,
            max(price) AS highest, avg(CAST(price AS DOUBLE)) AS mean, sum(price) AS total
        FROM bid GROUP BY auction, {_DAY}""",
        key_columns=2,
    ),
    # Each bidder's last bid on each auction.
    "q18": Query(
        (BID,),
        """SELECT bidder, auction, latest.* FROM (
            SELECT bidder, auction, max(struct(date_time, price, extra, channel, url)) AS latest
            FROM bid GROUP BY bidder, auction)""",
        "SELECT bidder, auction, date_time, price, extra, channel, url FROM "
        + _ranked("bid", "bidder, auction", "date_time DESC, price DESC, extra DESC")
        + " WHERE place = 1",
        key_columns=2,
    ),
    # Each auction's ten highest bids. With no OVER on a stream, Spark SQL must keep all of them.
    "q19": Query(
        (BID,),
        """SELECT auction, above + 1 AS place, offer.* FROM (
            SELECT auction,
                collect_list(struct(price, date_time, extra, bidder, channel, url)) AS offers
            FROM bid GROUP BY auction)
        LATERAL VIEW posexplode(slice(sort_array(offers, false), 1, 10)) best AS above, offer""",
        "SELECT auction, place, price, date_time, extra, bidder, channel, url FROM "
        + _ranked("bid", "auction", "price DESC, date_time DESC, extra DESC")
        + " WHERE place <= 10",
        key_columns=2,
    ),
    # The bids of one category, each with its auction.
    "q20": Query(
        (BID, AUCTION),
        f"""SELECT b.auction, bidder, price, channel, url, b.date_time AS bid_time,
            b.extra AS bid_extra, {_AUCTION_DETAILS}, a.date_time, a.extra
        FROM bid b JOIN auction a ON b.auction = a.id WHERE category = 10""",
    ),
    # A number for each bid's channel, from its name or else its URL.
    "q21": Query(
        (BID,),
        """SELECT auction, bidder, price, channel,
            CASE lower(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1'
                WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
                ELSE regexp_extract(url, '[&?]channel_id=([^&]*)', 1) END AS channel_id
        FROM bid WHERE lower(channel) IN ('apple', 'google', 'facebook', 'baidu')
            OR regexp_extract(url, '[&?]channel_id=([^&]*)', 1) <> ''""",
    ),
    # The three folders of each bid's URL.
    "q22": Query(
        (BID,),
        """SELECT auction, bidder, price, channel, split_part(url, '/', 4) AS dir1,
            split_part(url, '/', 5) AS dir2, split_part(url, '/', 6) AS dir3 FROM bid""",
        """SELECT auction, bidder, price, channel, split_index(url, '/', 3) AS dir1,
            split_index(url, '/', 4) AS dir2, split_index(url, '/', 5) AS dir3 FROM bid""",
    ),
}
