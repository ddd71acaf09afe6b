"""What the report keeps of one graph: the tracker's journal and ties, with more room."""

from graphtide.connectors.answers.history import microseconds
from graphtide.stream import events
from graphtide.stream.journal import Journal, Limits
from graphtide.stream.outcome import Outcome
from graphtide.stream.ties import Span
from graphtide.stream.view import View

LIMITS = Limits(events=5000, moves=1_000_000, readings=1000)
MOST_SPANS = 2048  # beyond which neighbours are merged
MOST_PAIRS = 4_000_000  # beyond which the oldest go


class Collection:
    def __init__(self, first: Outcome) -> None:
        self._journal, self._spans, self._pairs, self._phase_start = Journal(), list[Span](), 0, first.start
        self._directed = True
        self.add(first)

    def add(self, outcome: Outcome) -> None:
        self.last, self._journal = outcome, self._journal.after(outcome, LIMITS)
        self._directed &= outcome.directed
        for event in outcome.events:
            if isinstance(event, events.PhaseChange):
                self._phase_start = microseconds(event.changed_at)
        self._spans.append(outcome.ties)
        self._pairs += outcome.ties.pairs.keys.size
        if len(self._spans) > MOST_SPANS:
            self._merge_older()
        while self._pairs > MOST_PAIRS and len(self._spans) > 1:
            self._pairs -= self._spans.pop(0).pairs.keys.size

    def view(self) -> View:
        last = self.last
        return View(
            graph=last.graph,
            listing=last.listing,
            journal=self._journal,
            spans=tuple(self._spans),
            phase=last.figures.phase,
            phase_start=self._phase_start,
            nodes=last.figures.nodes,
            directed=self._directed,
        )

    def _merge_older(self) -> None:
        older, merged = self._spans[:MOST_SPANS], []
        for first, second in zip(older[::2], older[1::2], strict=True):
            if first.numbering is second.numbering:
                merged.append(second._replace(start=first.start, pairs=first.pairs.plus(second.pairs)))
            else:
                merged += first, second
        self._spans = (merged + self._spans[MOST_SPANS:])[-MOST_SPANS * 3 // 4 :]
        self._pairs = sum(span.pairs.keys.size for span in self._spans)
