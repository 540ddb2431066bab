"""CPU time to copy a project's view, which happens when an item changes while another job has a snapshot open."""

import time

from agents.story.backlog import Backlog
from agents.trace.work_items import WorkItems
from benchmarks.synthetic_text import TextGenerator
from bot.core.project_cache import ProjectView
from bot.store.tables import ItemRow
from config.settings import Pairing
from config.story import StorySettings
from connectors.markup.markdown import read_markdown
from connectors.models.embeddings import Embedder
from connectors.records import Ticket

ITEM_COUNT = 10_000
REPEAT_COUNT = 10


def main():
    embedder, generator = Embedder(), TextGenerator()
    view = ProjectView(
        Pairing(project="X", may_quote=False), Backlog([], embedder), WorkItems(embedder), WorkItems(embedder)
    )
    started = time.process_time()
    for index in range(ITEM_COUNT):
        title, description = generator.generate_story()
        ticket = Ticket(f"X-{index + 1}", title, description=read_markdown(description), project="X")
        view.add_item(ItemRow(id=ticket.key, digest="", issue_id=str(index), page_id="", ticket=ticket, secured=False))
    story_count = len(view.backlog.get_project_stories("X", StorySettings()).entries)
    print(f"building a view of {story_count} stories: {time.process_time() - started:.1f} s")
    started = time.process_time()
    for _ in range(REPEAT_COUNT):
        view.copy()
    print(f"copying it: {(time.process_time() - started) / REPEAT_COUNT * 1000:.0f} ms")


if __name__ == "__main__":
    main()
