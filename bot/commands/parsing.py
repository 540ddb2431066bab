"""Separates the commands in a comment from prose.

A line is executed only if it is complete: the bot's name, a command and a valid argument. Any other line changes
nothing. It gets a usage hint if it addresses the bot, and is ignored if it can be a sentence about the bot.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from rapidfuzz.distance import OSA

from bot.commands.registry import COMMANDS, CommentCommand
from connectors.atlassian.records import Account
from connectors.document import Block, Reference

# mention: the line starts with a mention. direct: any other form of address.
# subject: "Storytrace" without punctuation, as a sentence starts. embedded: a mention inside a clause.
AddressKind = Literal["mention", "direct", "subject", "embedded"]
# verify: execute if `CommentCommand.verify_argument` accepts the argument, else ignore.
ParseAction = Literal["execute", "verify", "hint"]

_NAME = re.compile(r"`?([/@]?storytrace[\s:,]+)(.*)", re.IGNORECASE)
_COURTESY = re.compile(r"^please\s+|(?:^|, ?| )(?:please|thanks|thank you)\W*$", re.IGNORECASE)
_GREETING = re.compile(r"\w+\s*|.*[,.:;!?–-]\s*(?:please\s*)?|@.*", re.IGNORECASE)
_VERB = re.compile(r"(\w+)(.*)")
# A remark starts where the command's sentence ends. A comma continues the sentence: "apply, but only the title".
_REMARK_START = re.compile(r"[.!;](?:\s|$)|\s-+\s|[–—(]")


@dataclass(frozen=True, slots=True)
class ParsedCommand:
    verb: str  # as typed, in lower case
    command: CommentCommand | None  # the command that `verb` names or misspells
    argument: str
    references: tuple[Reference, ...]
    action: ParseAction

    @property
    def logged_verb(self) -> str:
        """The command's name. A misspelled `verb` is a user's text, which stays out of the log."""
        return self.verb if self.command and self.command.name == self.verb else "unknown"

    def format_hint(self) -> str:
        if self.command and self.command.name == self.verb:
            return f"Nothing was done. To run it, write only “storytrace {self.command.usage}” in a new comment."
        suggestion = f" Did you mean “storytrace {self.command.name}”?" if self.command else ""
        return f"I do not know that command.{suggestion} “storytrace help” lists them all."


def parse_commands(lines: Iterable[Block], account: Account) -> list[ParsedCommand]:
    """Return the lines that are to be executed or answered. `account` is the bot's."""
    return [parsed for line in lines if (parsed := _parse_line(line, account))]


def _parse_line(line: Block, account: Account) -> ParsedCommand | None:
    address, text = _split_address(line, account)
    if not (match := _VERB.fullmatch(_COURTESY.sub("", text.rstrip("`")))):
        return None
    verb, tail = match[1].lower(), match[2]
    if (command := _find_command(verb)) is None:
        is_addressed = address == "mention" or (address == "direct" and line.text.lower().endswith(f"trace {verb}"))
        return ParsedCommand(verb, None, "", (), "hint") if is_addressed else None
    argument, has_remark = _split_argument(command, tail)
    action = _choose_action(command, address, argument, has_remark)
    if action and verb != command.name:
        action = None if address == "embedded" or action == "verify" else "hint"
    return ParsedCommand(verb, command, argument, line.references, action) if action else None


def _split_address(line: Block, account: Account) -> tuple[AddressKind, str]:
    """Return how `line` addresses the bot and the text after that, which is empty if it does not name the bot."""
    if any(
        reference.kind == "user" and reference.target in (account.id, account.name) for reference in line.references
    ):
        names = {account.display_name, account.name, account.id, f"accountid:{account.id}"} - {""}
        alternatives = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        if match := re.search(rf"@(?:{alternatives})(?!\w)[\s:,–—-]*(.*)", line.text, re.IGNORECASE):
            prefix = line.text[: match.start()]
            return ("mention" if not prefix else "direct" if _GREETING.fullmatch(prefix) else "embedded"), match[1]
    if match := _NAME.match(line.text):
        return ("subject" if match[1].istitle() and match[1].strip().isalpha() else "direct"), match[2]
    return "embedded", ""


def _find_command(verb: str) -> CommentCommand | None:
    """Allow one typo in `verb`. An inflected form, such as "reviews" or "paused", is prose and not a typo."""
    misspelled = (
        command
        for name, command in COMMANDS.items()
        if OSA.distance(verb, name) == 1 and verb[0] == name[0] and verb not in (f"{name}s", f"{name}d")
    )
    return COMMANDS.get(verb) or next(misspelled, None)


def _split_argument(command: CommentCommand, tail: str) -> tuple[str, bool]:
    """Return the argument in `tail`, the text after the verb, and whether a remark follows it."""
    if command.argument_pattern is None:
        return tail.lstrip(" :,").strip() if tail.strip(" .!:,") else "", False
    argument, *remark = _REMARK_START.split(tail, maxsplit=1)
    # "status?" is a request, whereas "done?" is a question and must not change state.
    if command.changes_state and tail.endswith("?"):
        return tail.strip(), False
    return argument.strip(" .!:,?"), any(remark)


def _choose_action(
    command: CommentCommand, address: AddressKind, argument: str, has_remark: bool
) -> ParseAction | None:
    pattern = command.argument_pattern
    is_valid = bool(pattern.fullmatch(argument) if pattern else argument or not command.requires_argument)
    if address in ("mention", "direct"):
        return "execute" if is_valid else "hint"
    if is_valid and not command.changes_state:
        return "execute"
    if address == "embedded":
        return None
    # The rest of this function handles "Storytrace <verb> ...", which is a command or the start of a sentence.
    if is_valid and pattern is None and argument:
        return "verify" if command.verify_argument else "hint"
    if is_valid:
        return "hint" if has_remark else "execute"
    # With no argument syntax to tell the two apart, silence would let the author assume that the state changed.
    return "hint" if not argument or (command.changes_state and command.usage == command.name) else None
