"""OTLP JSON, as one document or as the Collector's file exporter writes it, a batch a line."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from diagnosis.analyses.bad_input import BadInput
from diagnosis.analyses.latency.spans import Span
from diagnosis.analyses.latency.stages import Breakdown, break_down, from_trace
from diagnosis.workload_files.sheets import key_of

_BATCHES = ("resourceSpans", "resource_spans", "batches")


@dataclass(frozen=True)
class _Raw:
    trace: str
    id: str
    parent: str
    name: str
    start: int
    end: int


def is_otlp(value: object) -> bool:
    return isinstance(value, dict) and any(key in value for key in _BATCHES)


def read_traces(name: str, values: list[tuple[int, Any]]) -> Breakdown:
    traces: dict[str, dict[str, _Raw]] = defaultdict(dict)
    for line, value in values:
        try:
            for span in _spans(value):
                if span.end < span.start or not span.start:
                    raise BadInput(f"{name}: the span {span.name} has no start, or ends before it.")
                traces[span.trace][span.id] = span
        except KeyError as error:
            raise BadInput(f"{name}, line {line}: a span has no {error.args[0]}.") from None
        except BadInput:
            raise
        except (TypeError, ValueError, AttributeError, OverflowError):
            raise BadInput(f"{name}, line {line}: this is not laid out as OTLP JSON.") from None
    if not traces:
        raise BadInput(f"{name} holds no spans.")
    notes = ["Gains assume that a span waits only for siblings that had ended when it began."]
    pairs = [(s, spans.get(s.parent)) for spans in traces.values() for s in spans.values()]
    if cut := sum(bool(up and (s.start < up.start or s.end > up.end)) for s, up in pairs):
        notes.append(f"Spans that reach outside their parent were cut to it: {cut:,}.")
    if orphans := sum(bool(span.parent and not up) for span, up in pairs):
        notes.append(f"Spans whose parent is not in the file: {orphans:,}.")
    try:
        return break_down([from_trace(_tree(name, spans)) for spans in traces.values()], notes)
    except RecursionError:
        raise BadInput(f"{name}: the spans are nested too deeply.") from None


def _listed(holder: dict[str, Any], *keys: str) -> list[Any]:
    return [item for key in keys for item in holder.get(key) or ()]


def _spans(value: dict[str, Any]) -> Iterator[_Raw]:
    for batch in _listed(value, *_BATCHES):
        for scope in _listed(batch, "scopeSpans", "scope_spans", "instrumentationLibrarySpans"):
            for given in _listed(scope, "spans"):
                span = {key_of(key): each for key, each in given.items()}
                yield _Raw(
                    str(span["trace_id"]),
                    str(span["span_id"]),
                    str(span.get("parent_span_id") or "").strip("0") and span["parent_span_id"],
                    str(span.get("name") or "unnamed"),
                    *(int(span[f"{edge}_time_unix_nano"]) % 2**64 for edge in ("start", "end")),
                )


def _tree(name: str, spans: dict[str, _Raw]) -> Span:
    below = defaultdict(list)
    for span in spans.values():
        below[span.parent if span.parent in spans else None].append(span)
    if not (roots := below[None]):
        raise BadInput(f"{name}: the spans of one trace are each other's parents.")
    zero, end = min(span.start for span in roots), max(span.end for span in roots)

    def within(members: list[_Raw], low: int, high: int) -> tuple[Span, ...]:
        found = []
        for span in members:
            start, stop = (min(max(edge, low), high) for edge in (span.start, span.end))
            children = within(below[span.id], start, stop)
            found.append(Span(span.name, (start - zero) / 1e6, (stop - zero) / 1e6, children))
        return tuple(sorted(found, key=lambda each: (each.end, -each.start, each.name)))

    top = within(roots, zero, end)
    if len(top) == 1 and top[0].children:
        return replace(top[0], name="")
    return Span("", 0, (end - zero) / 1e6, top)
