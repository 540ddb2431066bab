"""Errors of test updates. Messages are shown to users and contain no test text."""


class UpdateRefusedError(Exception):
    """The update would lose or misplace content, or the tool cannot store it. Nothing was written."""


class StaleTestError(Exception):
    """The test was edited or deleted after the update was planned. This call wrote nothing."""
