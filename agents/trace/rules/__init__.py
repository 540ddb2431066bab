"""Coverage rules, which describe how a project's tests derive from its specification."""

from agents.trace.rules.derive import derive_row_rules, derive_rules, find_unexplained_tests
from agents.trace.rules.records import RowTestFamily, Rule, RuleEntry

__all__ = ["RowTestFamily", "Rule", "RuleEntry", "derive_row_rules", "derive_rules", "find_unexplained_tests"]
