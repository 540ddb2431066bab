"""The job handler for a page that may have changed."""

from bot.commands.approval import handle_approvals
from bot.comments.threads import PageThread
from bot.core.access_tracking import track_access
from bot.core.job_context import JobContext
from bot.services import alert_reassessment, containers, hiding, impact, page_store, summary
from bot.store.access_problems import clear_problem
from bot.store.tables import SourceRow


def handle_page(context: JobContext, page_id: str) -> None:
    services = context.services
    context.subject = f"page {page_id}"
    with track_access(services, f"page:{page_id}"):
        page = services.confluence.get_page(page_id) if services.settings.spaces else None
        space = containers.find_paired_space(services, page) if page else None
        ancestry = services.confluence.get_ancestry(page_id) if space else None
    if not (page and space and ancestry):
        _hide_page(context, page_id)
        return
    sources = page_store.store_page(context, page, space, ancestry)
    pairings = [pairing for pairing in services.settings.pairings if space in pairing.spaces]
    for source in sources:
        impact.process_source_edits(context, source, pairings)
    alert_reassessment.queue_pending_alerts(services, [source.id for source in sources])
    thread = PageThread(services, page_id)
    # The summary is updated first, so that an approval never covers an edit that it does not show yet.
    summary.reconcile_summary(context, thread, sources, pairings)
    if handle_approvals(context, thread, sources, pairings):
        summary.reconcile_summary(context, thread, sources, pairings)


def _hide_page(context: JobContext, page_id: str) -> None:
    services = context.services
    if not services.database.unfiltered.get(SourceRow, page_id):
        clear_problem(services.database, f"page:{page_id}", "unreadable")
        context.add_note("Not a page of a paired space.")
        return
    if services.database.get(SourceRow, page_id):
        hiding.recheck_descendants(services, page_id)
    hiding.hide_pages(services, SourceRow.page_id == page_id)
    context.add_note(
        f"The page is gone or hidden. It is no longer used, and is purged after {services.settings.keep_days} days."
    )
