"""Story checks. Each is defined next to its finder function; importing the modules here registers them all."""

from agents.story.checks import contradictions, overlaps, readiness, wording
from agents.story.checks.registry import CHECKS, Conventions, require_known_checks, run_standalone_checks

__all__ = [
    "CHECKS",
    "Conventions",
    "contradictions",
    "overlaps",
    "readiness",
    "require_known_checks",
    "run_standalone_checks",
    "wording",
]
