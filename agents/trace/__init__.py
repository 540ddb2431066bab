"""Trace links between specification blocks, stories and tests, each with its evidence."""

from agents.trace.documents import trace_documents
from agents.trace.explicit import find_explicit_links
from agents.trace.items import trace_items
from agents.trace.records import Correction, TraceLink
from agents.trace.stories import trace_stories

__all__ = ["Correction", "TraceLink", "find_explicit_links", "trace_documents", "trace_items", "trace_stories"]
