"""The subset of Atlassian's REST routes that the connectors and the integration tests use."""
