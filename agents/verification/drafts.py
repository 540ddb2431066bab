"""The verifier's input and output."""

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

Item = TypeVar("Item")
# "invalid": failed an exact check or the caller's requirement. "unverified": got no verdict.
VerificationStatus = Literal["supported", "assumption", "contradicted", "invalid", "unverified"]


@dataclass(frozen=True, slots=True)
class Draft:
    """One part of a result, such as a criterion, a whole test or a sentence of an answer."""

    text: str
    sources: tuple[str, ...]  # a text that several drafts share is sent once per call
    problems: tuple[str, ...] = ()  # from the exact checks; any makes the draft "invalid" without a call


@dataclass(frozen=True, slots=True)
class Verification(Generic[Item]):
    item: Item  # after its repair, if it had one
    status: VerificationStatus
    reason: str = ""  # untrusted text; empty if `status` is "supported"

    @property
    def is_accepted(self) -> bool:
        """Whether the item may be shown. An assumption must be shown as "to confirm"."""
        return self.status in ("supported", "assumption")
