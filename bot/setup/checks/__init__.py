"""The checks of `storytrace doctor`. No check writes to Jira or Confluence."""
