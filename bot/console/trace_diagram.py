"""Lays out requirements, stories and tests in three columns. The template renders the layout as SVG.

Each story appears once, beside its best-scoring requirement, and each test beside its first story, so most edges are
short and none passes behind a box. A test linked only to a requirement gets a row without a story.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from agents.trace import TraceLink
from bot.console.trace_graph import ItemNode, RequirementNode, TraceGraph

REQUIREMENT_COLUMN, STORY_COLUMN, TEST_COLUMN = range(3)
COLUMN_OFFSETS = (0, 490, 836)
COLUMN_WIDTHS = (430, 290, 290)
BOX_HEIGHT = 48
ROW_HEIGHT = 56
REQUIREMENT_GAP = 12
# Boxes beyond these limits become an `OverflowLabel`; the evidence table lists every link.
MAX_STORIES_PER_REQUIREMENT = 12
MAX_TESTS_PER_GROUP = 5


@dataclass(frozen=True, slots=True)
class DiagramBox:
    column: int
    y: int
    node: RequirementNode | ItemNode

    @property
    def x(self) -> int:
        return COLUMN_OFFSETS[self.column]

    @property
    def width(self) -> int:
        return COLUMN_WIDTHS[self.column]


@dataclass(frozen=True, slots=True)
class DiagramEdge:
    path: str
    link: TraceLink
    is_side_link: bool  # ends at a box positioned beside another requirement or story


@dataclass(frozen=True, slots=True)
class OverflowLabel:
    """The "and N more" label that replaces omitted boxes."""

    x: int
    y: int
    omitted_count: int
    parent: RequirementNode | ItemNode


class TraceDiagram:
    width = COLUMN_OFFSETS[TEST_COLUMN] + COLUMN_WIDTHS[TEST_COLUMN]
    columns = COLUMN_OFFSETS
    box_height = BOX_HEIGHT

    def __init__(self, graph: TraceGraph, requirements: Sequence[RequirementNode]) -> None:
        self.boxes: list[DiagramBox] = []
        self.edges: list[DiagramEdge] = []
        self.overflow_labels: list[OverflowLabel] = []
        self.dividers: list[int] = []
        self.height = 0
        self._graph = graph
        self._boxes_by_key: dict[str, DiagramBox] = {}
        self._side_links: list[tuple[DiagramBox, TraceLink]] = []
        links = sorted(
            (link for requirement in requirements for link in requirement.links),
            key=lambda link: (bool(link.quote), link.score),
        )
        self._best_link_by_key = {link.target: link for link in links}
        for requirement in requirements:
            self._add_requirement(requirement)
        for start, link in self._side_links:
            if end := self._boxes_by_key.get(link.target):
                self.edges.insert(0, DiagramEdge(_build_edge_path(start, end), link, is_side_link=True))

    def _add_requirement(self, requirement: RequirementNode) -> None:
        if self.boxes:
            self.dividers.append(self.height + (REQUIREMENT_GAP - ROW_HEIGHT + BOX_HEIGHT) // 2)
            self.height += REQUIREMENT_GAP
        nodes_by_key, requirement_box = self._graph.nodes_by_key, self._add_box(REQUIREMENT_COLUMN, requirement)
        stories = [link for link in requirement.links if not nodes_by_key[link.target].is_test]
        primary_links = self._sort_by_priority(
            [link for link in stories if self._best_link_by_key[link.target] is link]
        )
        self._side_links += [
            (requirement_box, link) for link in stories if self._best_link_by_key[link.target] is not link
        ]
        for link in primary_links[:MAX_STORIES_PER_REQUIREMENT]:
            self._add_story(requirement_box, link)
        self._add_overflow_label(STORY_COLUMN, len(primary_links) - MAX_STORIES_PER_REQUIREMENT, requirement)
        indirect_test_keys = {
            test.target for story in primary_links for test in self._graph.test_links_by_story.get(story.target, ())
        }
        direct_test_links = [
            link
            for link in requirement.links
            if nodes_by_key[link.target].is_test and link.target not in indirect_test_keys
        ]
        self._add_tests(requirement_box, direct_test_links)
        self.height = max(self.height, requirement_box.y + ROW_HEIGHT)

    def _add_story(self, requirement_box: DiagramBox, link: TraceLink) -> None:
        story = self._boxes_by_key[link.target] = self._add_connected_box(requirement_box, STORY_COLUMN, link)
        tests = self._graph.test_links_by_story.get(link.target, [])
        self._side_links += [(story, test) for test in tests if test.target in self._boxes_by_key]
        new_tests = [test for test in tests if test.target not in self._boxes_by_key]
        self._boxes_by_key |= self._add_tests(story, new_tests)
        self.height = max(self.height, story.y + ROW_HEIGHT)

    def _add_tests(self, parent: DiagramBox, links: list[TraceLink]) -> dict[str, DiagramBox]:
        added = {}
        for link in self._sort_by_priority(links)[:MAX_TESTS_PER_GROUP]:
            added[link.target] = self._add_connected_box(parent, TEST_COLUMN, link)
            self.height += ROW_HEIGHT
        self._add_overflow_label(TEST_COLUMN, len(links) - MAX_TESTS_PER_GROUP, parent.node)
        return added

    def _sort_by_priority(self, links: list[TraceLink]) -> list[TraceLink]:
        nodes_by_key = self._graph.nodes_by_key
        return sorted(
            links, key=lambda link: (not nodes_by_key[link.target].has_alert, not nodes_by_key[link.target].is_untested)
        )

    def _add_overflow_label(self, column: int, omitted_count: int, parent: RequirementNode | ItemNode) -> None:
        if omitted_count > 0:
            self.overflow_labels.append(OverflowLabel(COLUMN_OFFSETS[column], self.height, omitted_count, parent))
            self.height += ROW_HEIGHT // 2

    def _add_connected_box(self, start: DiagramBox, column: int, link: TraceLink) -> DiagramBox:
        end = self._add_box(column, self._graph.nodes_by_key[link.target])
        self.edges.append(DiagramEdge(_build_edge_path(start, end), link, is_side_link=False))
        return end

    def _add_box(self, column: int, node: RequirementNode | ItemNode) -> DiagramBox:
        self.boxes.append(DiagramBox(column, self.height, node))
        return self.boxes[-1]


def _build_edge_path(start: DiagramBox, end: DiagramBox) -> str:
    """Return an SVG path from `start` to `end` that curves in the first column gap, then runs horizontally."""
    left, right = start.x + start.width, COLUMN_OFFSETS[start.column + 1]
    middle = (left + right) // 2
    start_y, end_y = (box.y + BOX_HEIGHT // 2 for box in (start, end))
    return f"M{left} {start_y}C{middle} {start_y} {middle} {end_y} {right} {end_y}H{end.x}"
