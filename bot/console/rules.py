"""Console routes that list coverage rules and confirm, edit, reject or reset them."""

from flask import Blueprint, abort, render_template, request
from flask.typing import ResponseReturnValue
from sqlalchemy import delete, select

from bot.console.audit import log_action_and_redirect
from bot.console.pagination import build_search_condition, get_selected_pairing, paginate_query
from bot.console.target_labels import get_target_labels
from bot.core.services import Services
from bot.services.alert_reassessment import queue_test_alerts
from bot.services.rules import save_rule_decision
from bot.store.tables import RuleDecisionRow, RuleRow, SourceRow

RULES_PER_PAGE = 20
MAX_WORDING_CHARACTERS = 2000
CONDITIONS_BY_STATE = {
    "undecided": RuleDecisionRow.id.is_(None),
    "confirmed": RuleDecisionRow.rejected.is_(False),
    "rejected": RuleDecisionRow.rejected.is_(True),
}


def create_rules_blueprint(services: Services) -> Blueprint:
    blueprint = Blueprint("rules", __name__, url_prefix="/rules")
    database = services.database

    @blueprint.get("")
    def list_rules() -> ResponseReturnValue:
        project = get_selected_pairing(services).project
        query = (
            select(RuleRow)
            .join(SourceRow, SourceRow.id == RuleRow.source_id)
            .outerjoin(
                RuleDecisionRow, (RuleDecisionRow.project == RuleRow.project) & (RuleDecisionRow.id == RuleRow.id)
            )
            .where(RuleRow.project == project)
            .order_by(SourceRow.title, RuleRow.id)
        )
        counts = {state: database.count(query.where(condition)) for state, condition in CONDITIONS_BY_STATE.items()}
        if (state := request.args.get("state")) in CONDITIONS_BY_STATE:
            query = query.where(CONDITIONS_BY_STATE[state])
        rules = paginate_query(database, query.where(build_search_condition(SourceRow.title)), RULES_PER_PAGE)
        decision_condition = (RuleDecisionRow.project == project) & RuleDecisionRow.id.in_(
            [row.id for row in rules.rows]
        )
        return render_template(
            "console/rules.html",
            project=project,
            rules=rules,
            counts=counts,
            decisions={
                decision.id: decision
                for decision in database.fetch_all(select(RuleDecisionRow).where(decision_condition))
            },
            labels=get_target_labels(services, (f"page:{row.source_id}" for row in rules.rows)),
            max_wording=MAX_WORDING_CHARACTERS,
        )

    @blueprint.post("/<rule_id>/<any(confirm, edit, reject, reset):verb>")
    def change_rule(rule_id: str, verb: str) -> ResponseReturnValue:
        project = get_selected_pairing(services).project
        rule = database.get(RuleRow, (project, rule_id))
        if rule is None:
            abort(404, "This rule no longer follows from its page, so nothing was changed.")
        previous_decision = database.get(RuleDecisionRow, (project, rule_id))
        if verb == "reset":
            database.execute(delete(RuleDecisionRow).filter_by(project=project, id=rule_id))
        elif verb == "edit":
            save_rule_decision(services, rule, rejected=False, wording=_parse_wording(rule))
        else:
            save_rule_decision(
                services,
                rule,
                rejected=verb == "reject",
                wording=previous_decision.wording if previous_decision else "",
            )
        if (verb == "reject") != bool(previous_decision and previous_decision.rejected):
            queue_test_alerts(services, project, rule.source_id)
        return log_action_and_redirect(services, f"{verb} rule", f"rule:{rule_id} of {project}")

    return blueprint


def _parse_wording(rule: RuleRow) -> str:
    """Return the submitted wording, or "" if it equals the derived text, so that page edits keep updating it."""
    wording = " ".join(request.form.get("wording", "").split())
    if not 0 < len(wording) <= MAX_WORDING_CHARACTERS:
        abort(400, f"A rule needs a wording of 1 to {MAX_WORDING_CHARACTERS} characters. Go back and change it.")
    return "" if wording == rule.rule.text else wording
