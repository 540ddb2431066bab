"""The vector store interface used by the search index."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from connectors.models.embeddings import Vectors

SparseVector = Mapping[int, float]  # weights by hashed term; the store applies the IDF
Scores = dict[int, float]  # by point id, best first

SPARSE_VECTOR_NAME, DENSE_VECTOR_NAME = "keywords", "meaning"
FILTERED_FIELDS = ("document", "page", "space", "state")


@dataclass(frozen=True, slots=True)
class SearchScope:
    """Search restrictions. Empty `spaces` means all; `pages=None` means all pages, and an empty collection none."""

    spaces: Collection[str] = ()
    pages: Collection[str] | None = None
    hidden_pages: Collection[str] = ()
    documents: Collection[str] = ()  # only these, if any are given


@dataclass(frozen=True, slots=True)
class IndexPoint:
    """A passage, or a head point with document metadata, which searches never return."""

    id: int
    document: str
    page: str
    space: str
    content: str
    keywords: SparseVector = field(default_factory=dict)
    is_head: bool = False

    @property
    def payload(self) -> dict[str, str]:
        state = "head" if self.is_head else "waiting"
        return {"document": self.document, "page": self.page, "space": self.space, "state": state}


@dataclass(frozen=True, slots=True)
class PointFilter:
    """Allowed (`one_of`) and excluded (`none_of`) values by payload field."""

    one_of: Mapping[str, Collection[str]] = field(default_factory=dict)
    none_of: Mapping[str, Collection[str]] = field(default_factory=dict)

    @classmethod
    def from_scope(cls, scope: SearchScope, **conditions: Collection[str]) -> "PointFilter":
        one_of = dict(conditions)
        if scope.spaces:
            one_of["space"] = scope.spaces
        if scope.documents:
            one_of["document"] = scope.documents
        if scope.pages is not None:
            one_of["page"] = scope.pages
        return cls(one_of, {"page": scope.hidden_pages} if scope.hidden_pages else {})


class VectorStore(Protocol):
    """Implementations are thread-safe."""

    def prepare_collection(self, signature: str, dimensions: int) -> None:
        """Open the collection for `signature` and delete all others. Must be called before any other method."""

    def upsert_points(self, points: Sequence[IndexPoint]) -> None:
        """Store `points`. Passages have the state "waiting" until `set_vectors` changes it to "embedded"."""

    def set_vectors(self, vectors: Mapping[int, Vectors]) -> None:
        """Store dense `vectors` by point id, skipping points that were deleted in the meantime."""

    def delete_points(self, ids: Collection[int]) -> None: ...
    def list_ids(self, point_filter: PointFilter, limit: int | None = None) -> list[int]: ...
    def get_contents(self, ids: Collection[int]) -> dict[int, str]: ...
    def search_sparse(self, keywords: SparseVector, point_filter: PointFilter, limit: int) -> Scores: ...
    def search_dense(self, vector: Vectors, point_filter: PointFilter, limit: int) -> Scores: ...
    def close(self) -> None: ...
