"""Vector store backends: Qdrant Edge in a local directory, or a Qdrant server."""

from pathlib import Path

from connectors.vectors.store import VectorStore


def open_store(directory: Path, url: str | None = None, api_key: str | None = None) -> VectorStore:
    if url:
        from connectors.vectors.server import connect_store

        return connect_store(url, api_key)
    from connectors.vectors.edge import EdgeStore

    return EdgeStore(directory)
