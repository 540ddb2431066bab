"""Webhook latency during a bulk edit: 200 webhooks per second for 30 s, while jobs run."""

import asyncio
import statistics
import tempfile
import time
from datetime import timedelta
from urllib.parse import urlsplit

from sqlalchemy import func, select

from benchmarks.processes import Installation
from bot.demo.site import BOT_USER, FakeAtlassianServer
from bot.store.tables import JobRow

WEBHOOKS_PER_SECOND, DURATION_SECONDS = 200, 30


async def _send_webhook(address, delivery, due_time):
    """Send `delivery`. Latency is measured from `due_time`, to avoid coordinated omission."""
    await asyncio.sleep(due_time - time.monotonic())
    headers = "".join(f"{name}: {value}\r\n" for name, value in delivery.headers.items())
    head = f"POST {delivery.path} HTTP/1.0\r\nContent-Length: {len(delivery.body)}\r\n{headers}\r\n"
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    writer.write(head.encode() + delivery.body)
    status_line = await reader.readline()
    writer.close()
    return b" 200 " in status_line, time.monotonic() - due_time


async def _send_burst(url, deliveries):
    start = time.monotonic() + 1
    return await asyncio.gather(
        *(
            _send_webhook(urlsplit(url), delivery, start + index / WEBHOOKS_PER_SECOND)
            for index, delivery in enumerate(deliveries)
        )
    )


def measure_burst(roles):
    with FakeAtlassianServer() as site, tempfile.TemporaryDirectory() as home:
        site.max_page_size = 100
        keys = [
            site.add_issue(f"BOX-{index + 1}", f"Story {index}").key
            for index in range(WEBHOOKS_PER_SECOND * DURATION_SECONDS)
        ]
        site.advance_clock(timedelta(hours=1))  # otherwise the first poll re-reads all issues
        with Installation(site, home, [{"project": "BOX", "may_quote": True}], quiet_seconds=1) as installation:
            for name, arguments in roles.items():
                installation.start_process(name, *arguments)
            installation.wait_until_loaded()
            installation.wait_until(lambda: not installation.count_pending_jobs(("index", "trace")))
            site.send_webhooks_to(None)
            for key in keys:
                site.edit_issue(key, description=f"As a courier I want screen {key.lower()} to be user-friendly.")
            responses = asyncio.run(_send_burst(installation.url, list(site.deliveries)))
            reviewed_count = sum(bool(site.list_comments(key, by=BOT_USER)) for key in keys)
            stored_count = installation.database.fetch_first(
                select(func.count()).select_from(JobRow).where(JobRow.cause.contains("webhook"))
            )
    percentiles = statistics.quantiles((seconds * 1000 for _, seconds in responses), n=100)
    acknowledged_count = sum(ok for ok, _ in responses)
    return (
        f"{acknowledged_count} of {len(responses)} acknowledged, {stored_count} stored; "
        f"p50 {percentiles[49]:.0f} ms, p99 {percentiles[98]:.0f} ms; {reviewed_count} stories reviewed meanwhile"
    )


def main():
    print("serve alone:     ", measure_burst({"all": ("serve",)}), flush=True)
    print("web and a worker:", measure_burst({"web": ("serve", "--no-jobs"), "worker": ("worker",)}))


if __name__ == "__main__":
    main()
