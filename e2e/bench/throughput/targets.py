"""Whether the engines agree, and whether Rillway is as far ahead as it should be."""

from collections.abc import Iterator
from statistics import geometric_mean

from bench.peers import PEERS
from bench.throughput.cases import CASES, FILES, KAFKA, NEXMARK, Case
from bench.throughput.limits import CONSUMER
from bench.throughput.results import Result, Shelf
from bench.verdict import Verdict

LEAST_LEAD = {FILES: 20, KAFKA: 5, NEXMARK: 1}
MOST_MEMORY_SHARE = 0.25
LEAST_CONSUMER_SHARE = 0.7
LEAST_MEAN_LEAD = 5


def verdicts(cases: list[Case], shelf: Shelf, needs_all: bool) -> Iterator[Verdict]:
    leads = []
    for case in cases:
        own = shelf.get(case.name, "rillway")
        peers = [result for peer in PEERS if (result := shelf.get(case.name, peer))]
        if not own or len(peers) < len(PEERS):
            if needs_all:
                yield Verdict(f"{case.name}: not every engine has a result", False)
            continue
        if any(peer.answer != own.answer for peer in peers):
            answers = "; ".join(f"{result.engine}: {result.answer}" for result in (own, *peers))
            files = shelf.file(case.name, "*", "rows")
            yield Verdict(f"{case.name}: the answers differ ({answers}). See {files}", False)
            continue
        yield _lead(case, own, max(peers, key=lambda peer: peer.per_cpu_second), shelf)
        if case.group == NEXMARK and (flink := shelf.get(case.name, "flink")):
            leads.append(own.per_cpu_second / flink.per_cpu_second)
    if len(leads) == sum(case.group == NEXMARK for case in CASES):
        mean = geometric_mean(leads)
        yield Verdict(f"the geometric mean is {mean:.1f} times flink's", mean >= LEAST_MEAN_LEAD)


def _lead(case: Case, own: Result, peer: Result, shelf: Shelf) -> Verdict:
    lead = own.per_cpu_second / peer.per_cpu_second
    figures, ok = f"{case.name}: {lead:.1f} times {peer.engine}", lead >= LEAST_LEAD[case.group]
    if case.group == FILES:
        share = own.usage.peak_bytes / peer.usage.peak_bytes
        return Verdict(
            f"{figures}, in {share:.0%} of its memory", ok and share <= MOST_MEMORY_SHARE
        )
    if case.group == KAFKA and (bare := shelf.get(KAFKA, CONSUMER)):
        share = own.per_cpu_second / bare.per_cpu_second
        return Verdict(
            f"{figures}, {share:.0%} of a {CONSUMER}", ok or share >= LEAST_CONSUMER_SHARE
        )
    return Verdict(figures, ok)
