"""Creates the Confluence client for the configured edition."""

from config.site import SiteSettings
from connectors.atlassian.confluence_base import Confluence
from connectors.atlassian.confluence_cloud import CloudConfluence
from connectors.atlassian.confluence_datacenter import DataCenterConfluence

__all__ = ["Confluence", "connect_confluence"]


def connect_confluence(settings: SiteSettings) -> Confluence:
    """Return a client for `settings`. No request is sent until its first use."""
    return CloudConfluence(settings) if settings.is_cloud else DataCenterConfluence(settings)
