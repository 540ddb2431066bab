"""Flask apps that fake a Qdrant server and an unreliable model server."""

import random
import threading
import time

from flask import Flask, request
from pydantic_core import to_jsonable_python
from qdrant_client import QdrantClient, models


def create_fake_qdrant_app():
    """Return an app that serves the bot's Qdrant REST calls from qdrant-client's local mode."""
    app, client, lock = Flask(__name__), QdrantClient(":memory:"), threading.Lock()
    completed_response = {"status": "completed", "operation_id": 0}

    def create_collection(name, body):
        parsed_body = models.CreateCollection(**body)
        return client.collection_exists(name) or client.create_collection(
            name, parsed_body.vectors, parsed_body.sparse_vectors
        )

    def scroll_points(name, body):
        parsed_body = models.ScrollRequest(**body)
        points, offset = client.scroll(
            name, parsed_body.filter, parsed_body.limit, offset=parsed_body.offset, with_payload=False
        )
        return {"points": points, "next_page_offset": offset}

    def query_points(name, body):
        parsed_body = models.QueryRequest(**body)
        return client.query_points(
            name, parsed_body.query, parsed_body.using, query_filter=parsed_body.filter, limit=parsed_body.limit
        )

    handlers = {
        "PUT ": create_collection,
        "DELETE ": lambda name, _: client.delete_collection(name),
        "GET exists": lambda name, _: {"exists": client.collection_exists(name)},
        "PUT index": lambda *_: completed_response,
        "PUT points": lambda name, body: client.upsert(name, models.PointsList(**body).points),
        "POST points": lambda name, body: client.retrieve(name, body["ids"], body["with_payload"]),
        "PUT points/vectors": lambda name, body: client.update_vectors(name, models.UpdateVectors(**body).points),
        "POST points/payload": lambda name, body: client.set_payload(name, body["payload"], body["points"]),
        "POST points/delete": lambda name, body: client.delete(name, body["points"]),
        "POST points/scroll": scroll_points,
        "POST points/query": query_points,
    }

    @app.get("/collections")
    def collections():
        return {"result": to_jsonable_python(client.get_collections())}

    @app.route("/collections/<name>", methods=["PUT", "DELETE"])
    @app.route("/collections/<name>/<path:what>", methods=["GET", "PUT", "POST"])
    def collection(name, what=""):
        with lock:
            return {
                "result": to_jsonable_python(handlers[f"{request.method} {what}"](name, request.get_json(silent=True)))
            }

    return app


def create_unreliable_model_app(stall_seconds):
    """Return an app that always fails: with 429, 500, an invalid reply or a delay of `stall_seconds`."""
    app, rng = Flask(__name__), random.Random(1)

    @app.post("/chat/completions")
    def chat():
        failure_kind = rng.choice(["429", "500", "nonsense", "nonsense", "nothing"])
        if failure_kind == "nothing":
            time.sleep(stall_seconds)
        if failure_kind == "nonsense":
            return {"choices": [{"message": {"content": "Certainly! Here is a poem."}, "finish_reason": "stop"}]}
        return {"error": {}}, int(failure_kind) if failure_kind.isdigit() else 500, {"retry-after-ms": "10"}

    return app
