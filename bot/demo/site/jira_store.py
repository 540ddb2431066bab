"""The fake server's Jira data, which the serializers and events read. `JiraState` adds the operations."""

from bot.demo.site.base import BaseSiteState, Edition
from bot.demo.site.content import SiteIssue, SiteProject

LINK_TYPES = {"relates to": "relates to", "blocks": "is blocked by", "tests": "is tested by", "clones": "is cloned by"}
_INVERSE_RELATIONS = LINK_TYPES | {inward: outward for outward, inward in LINK_TYPES.items()}


class JiraStore(BaseSiteState):
    def __init__(self, edition: Edition) -> None:
        super().__init__(edition)
        self.projects: dict[str, SiteProject] = {}
        self.issues: dict[str, SiteIssue] = {}
        self.language = "en"  # of every account; "de" translates names
        self._issues_by_id: dict[str, SiteIssue] = {}
        self._inbound_links: dict[str, dict[str, None]] = {}

    def get_links(self, issue: SiteIssue) -> list[tuple[str, SiteIssue]]:
        """Return the outbound and inbound links of `issue` as (relation, other issue)."""
        links = dict.fromkeys(issue.links)
        for key in self._inbound_links.get(issue.key, ()):
            other_links = self.issues[key].links if key in self.issues else []
            links |= {
                (_INVERSE_RELATIONS.get(relation, relation), key): None
                for relation, target_key in other_links
                if target_key == issue.key
            }
        return [(relation, self.issues[key]) for relation, key in links if key in self.issues]
