import warnings
from dataclasses import replace

import pytest

from agents.retrieval.authorized_retriever import AuthorizedRetriever
from agents.retrieval.index import ChunkIndex, SearchScope
from connectors.markup.markdown import read_markdown
from connectors.vectors import open_store


def build_page(name, markdown, title="", **fields):
    return replace(read_markdown(markdown), id=name, title=title or name.title(), **{"version": "1", **fields})


class IndexedCorpus:
    """An index with the versions of its documents."""

    def __init__(self, index):
        self.index = index
        self.versions = {}

    def add(self, name, markdown, title="", owner="", space="", **fields):
        versions = self.versions.setdefault(name, [])
        versions.append(
            build_page(name, markdown, title, version=str(len(versions) + 1), url=f"https://wiki.test/{name}", **fields)
        )
        self.index.put(versions[-1], page=owner, space=space)
        return self

    def create_retriever(self, hidden=(), scope=None, current=""):
        return AuthorizedRetriever(
            self.index,
            scope or SearchScope(),
            filter_visible=lambda pages: pages - set(hidden),
            load_document=lambda name: self.versions[name][-1],
            load_versions=self.versions.__getitem__,
            current_page=current,
        )


def create_local_server_store():
    from qdrant_client import QdrantClient

    from connectors.vectors.server import ServerStore

    warnings.filterwarnings("ignore", "Payload indexes have no effect")
    return ServerStore(QdrantClient(":memory:"))


@pytest.fixture
def make_page():
    return build_page


@pytest.fixture(params=["edge", "server"])
def store(request, tmp_path):
    vector_store = open_store(tmp_path / "index") if request.param == "edge" else create_local_server_store()
    yield vector_store
    vector_store.close()


@pytest.fixture
def corpus(tmp_path, embedder):
    vector_store = open_store(tmp_path / "corpus")
    yield IndexedCorpus(ChunkIndex(vector_store, embedder))
    vector_store.close()


@pytest.fixture
def bikes(corpus):
    corpus.add(
        "rentals",
        """## Renting
A rider may rent at most 2 bikes at once. A reserved bike is held for 15 minutes. Helmets are not provided.

## Fleet
| Model | Weight | Gears |
|---|---|---|
| Roadster | 14 kg | 7 |
| Cargo Trike | 41 kg | 3 |

## Payment
The app accepts these means of payment:

- credit card
- direct debit
""",
    )
    return corpus.add("workshop", "## Repairs\nBrakes are inspected every 30 days. The Fleet Manager approves repairs.")
