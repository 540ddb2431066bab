"""Vector store on a Qdrant server, which several processes may share."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import cast

from qdrant_client import QdrantClient, models
from qdrant_client.common.client_exceptions import QdrantException, ResourceExhaustedResponse
from qdrant_client.http.exceptions import ResponseHandlingException, UnexpectedResponse

from config.errors import InputError, ServiceUnavailableError
from connectors.http_errors import create_status_error
from connectors.models.embeddings import Vectors
from connectors.vectors.store import (
    DENSE_VECTOR_NAME,
    FILTERED_FIELDS,
    SPARSE_VECTOR_NAME,
    IndexPoint,
    PointFilter,
    Scores,
    SparseVector,
)

COLLECTION_PREFIX = "storytrace-passages-"
POINTS_PER_REQUEST = 256  # well below the server's request limit of 32 MB
IDS_PER_REQUEST = 5000
TIMEOUT_SECONDS = 60
NOT_FOUND = 404


def connect_store(url: str, api_key: str | None) -> "ServerStore":
    return ServerStore(create_client(url, api_key))


def create_client(url: str, api_key: str | None, timeout_seconds: int = TIMEOUT_SECONDS) -> QdrantClient:
    """A `url` without a port means 443 with https, and Qdrant's own 6333 with http."""
    port = 443 if url.lower().startswith("https:") else 6333
    try:
        return QdrantClient(url=url, port=port, api_key=api_key, timeout=timeout_seconds, check_compatibility=False)
    except ValueError as error:
        raise InputError("QDRANT_URL is not an address such as http://localhost:6333.") from error


@contextmanager
def _translate_errors() -> Iterator[None]:
    # The causes are omitted because they quote URLs and response bodies.
    try:
        yield
    except UnexpectedResponse as error:
        remedy = "check QDRANT_URL and its API key."
        raise create_status_error("The Qdrant server", error.status_code or 0, error.headers, remedy) from None
    except QdrantException as error:  # the client raises it for a 429 with Retry-After
        delay = error.retry_after_s if isinstance(error, ResourceExhaustedResponse) else None
        raise ServiceUnavailableError("The Qdrant server answered 429; try again later.", retry_after=delay) from None
    except ResponseHandlingException:
        message = "The Qdrant server cannot be reached; try again later."
        detail = "Check QDRANT_URL and that the server runs. Without a port, https means 443; Qdrant's own is :6333."
        raise ServiceUnavailableError(message, admin_detail=detail) from None


class ServerStore:
    def __init__(self, client: QdrantClient) -> None:
        self._client = client
        self._name = ""
        self._pending_dimensions = 0  # nonzero until the collection has been set up

    def prepare_collection(self, signature: str, dimensions: int) -> None:
        """During an outage the setup is deferred to the next call, so that the bot starts and accepts events."""
        self._name, self._pending_dimensions = f"{COLLECTION_PREFIX}{signature}", dimensions
        with suppress(ServiceUnavailableError), _translate_errors():
            self._get_collection()

    def _get_collection(self) -> str:
        """Return the collection name after any pending setup, which is idempotent and needs no lock."""
        if not (dimensions := self._pending_dimensions):
            return self._name
        names = [collection.name for collection in self._client.get_collections().collections]
        for name in names:
            if name.startswith(COLLECTION_PREFIX) and name != self._name:
                self._client.delete_collection(name)
        if self._name not in names:
            self._create_collection(dimensions)
        for name in FILTERED_FIELDS:
            self._client.create_payload_index(self._name, name, models.PayloadSchemaType.KEYWORD)
        self._pending_dimensions = 0
        return self._name

    @_translate_errors()
    def upsert_points(self, points: Sequence[IndexPoint]) -> None:
        heads_last = sorted(points, key=lambda point: point.is_head)
        for start in range(0, len(points), POINTS_PER_REQUEST):
            self._client.upsert(
                self._get_collection(),
                [_convert_point(point) for point in heads_last[start : start + POINTS_PER_REQUEST]],
            )

    @_translate_errors()
    def set_vectors(self, vectors: Mapping[int, Vectors]) -> None:
        ids = list(vectors)
        for start in range(0, len(ids), POINTS_PER_REQUEST):
            records = self._client.retrieve(
                self._get_collection(), ids[start : start + POINTS_PER_REQUEST], with_payload=False
            )
            if not (existing_ids := [cast(int, record.id) for record in records]):
                continue
            updates = [
                models.PointVectors(id=key, vector={DENSE_VECTOR_NAME: vectors[key].tolist()}) for key in existing_ids
            ]
            try:
                self._client.update_vectors(self._get_collection(), updates)
                self._client.set_payload(self._get_collection(), {"state": "embedded"}, [*existing_ids])
            except UnexpectedResponse as error:
                # Another process deleted one of the points. The others remain "waiting" until the next call.
                if error.status_code != NOT_FOUND:
                    raise

    @_translate_errors()
    def delete_points(self, ids: Collection[int]) -> None:
        self._client.delete(self._get_collection(), models.PointIdsList(points=list(ids)))

    @_translate_errors()
    def list_ids(self, point_filter: PointFilter, limit: int | None = None) -> list[int]:
        point_ids: list[int] = []
        offset = None
        while True:
            records, offset = self._client.scroll(
                self._get_collection(),
                _build_filter(point_filter),
                limit=limit or IDS_PER_REQUEST,
                offset=offset,
                with_payload=False,
            )
            point_ids += [cast(int, record.id) for record in records]
            if limit or offset is None:
                return point_ids

    @_translate_errors()
    def get_contents(self, ids: Collection[int]) -> dict[int, str]:
        requested_ids = list(ids)
        return {
            cast(int, record.id): record.payload["content"]
            for start in range(0, len(requested_ids), POINTS_PER_REQUEST)
            for record in self._client.retrieve(
                self._get_collection(), requested_ids[start : start + POINTS_PER_REQUEST], with_payload=["content"]
            )
            if record.payload
        }

    def search_sparse(self, keywords: SparseVector, point_filter: PointFilter, limit: int) -> Scores:
        return self._search_nearest(_build_sparse_vector(keywords), SPARSE_VECTOR_NAME, point_filter, limit)

    def search_dense(self, vector: Vectors, point_filter: PointFilter, limit: int) -> Scores:
        return self._search_nearest(vector.tolist(), DENSE_VECTOR_NAME, point_filter, limit)

    def close(self) -> None:
        self._client.close()

    @_translate_errors()
    def _search_nearest(
        self, query: models.SparseVector | list[float], using: str, point_filter: PointFilter, limit: int
    ) -> Scores:
        response = self._client.query_points(
            self._get_collection(),
            query,
            using=using,
            query_filter=_build_filter(point_filter),
            limit=limit,
            with_payload=False,
        )
        return {cast(int, point.id): point.score for point in response.points}

    def _create_collection(self, dimensions: int) -> None:
        try:
            self._client.create_collection(
                self._name,
                vectors_config={DENSE_VECTOR_NAME: models.VectorParams(size=dimensions, distance=models.Distance.DOT)},
                sparse_vectors_config={SPARSE_VECTOR_NAME: models.SparseVectorParams(modifier=models.Modifier.IDF)},
            )
        except UnexpectedResponse:
            # Processes that start together race to create it.
            if not self._client.collection_exists(self._name):
                raise


def _convert_point(point: IndexPoint) -> models.PointStruct:
    return models.PointStruct(
        id=point.id,
        vector={SPARSE_VECTOR_NAME: _build_sparse_vector(point.keywords)} if point.keywords else {},
        payload={**point.payload, "content": point.content},
    )


def _build_sparse_vector(keywords: SparseVector) -> models.SparseVector:
    return models.SparseVector(indices=list(keywords), values=list(keywords.values()))


def _build_filter(point_filter: PointFilter) -> models.Filter:
    def build_conditions(fields: Mapping[str, Collection[str]]) -> list[models.Condition]:
        return [
            models.FieldCondition(key=name, match=models.MatchAny(any=list(values))) for name, values in fields.items()
        ]

    return models.Filter(must=build_conditions(point_filter.one_of), must_not=build_conditions(point_filter.none_of))
