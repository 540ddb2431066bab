"""Webhook registration routes. Registrations are only recorded; `send_webhooks_to` sets the delivery target."""

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from bot.demo.site.api.request_helpers import abort_request, get_json_body, site

cloud_routes = Blueprint("cloud_registrations", __name__)
datacenter_routes = Blueprint("datacenter_registrations", __name__)

_JIRA_CLOUD_PATH = "/rest/webhooks/1.0/webhook"
_JIRA_DATACENTER_PATH = "/jira/rest/jira-webhook/1.0/webhooks"
_CONFLUENCE_PATH = "/confluence/rest/api/webhooks"


@cloud_routes.get(_JIRA_CLOUD_PATH)
@datacenter_routes.get(_JIRA_DATACENTER_PATH)
@datacenter_routes.get(_CONFLUENCE_PATH)
def list_webhooks() -> ResponseReturnValue:
    hooks = [{name: hook[name] for name in ("id", "name", "url")} for hook in site.registered_webhooks[_get_product()]]
    return hooks if _get_product() == "jira" else {"results": hooks, "size": len(hooks)}


@cloud_routes.post(_JIRA_CLOUD_PATH)
@datacenter_routes.post(_JIRA_DATACENTER_PATH)
@datacenter_routes.post(_CONFLUENCE_PATH)
def register_webhook() -> ResponseReturnValue:
    if not all(get_json_body().get(name) for name in ("name", "url", "events")):
        abort_request(400, "A webhook needs a name, an address and events.")
    hook = get_json_body() | {"id": int(site.generate_id())}
    site.registered_webhooks[_get_product()].append(hook)
    return {"id": hook["id"], "name": hook["name"], "url": hook["url"]}, 201


@cloud_routes.put(f"{_JIRA_CLOUD_PATH}/<int:id>")
@datacenter_routes.put(f"{_JIRA_DATACENTER_PATH}/<int:id>")
@datacenter_routes.put(f"{_CONFLUENCE_PATH}/<int:id>")
def replace_webhook(id: int) -> ResponseReturnValue:
    hooks = {hook["id"]: hook for hook in site.registered_webhooks[_get_product()]}
    (hooks.get(id) or abort_request(404, "No such webhook.")).update(get_json_body())
    return {"id": id}


def _get_product() -> str:
    return "confluence" if request.path.startswith(_CONFLUENCE_PATH) else "jira"
