"""Plans the record that a proposal results in. The functions are pure.

No tool can insert or move a step, so an update rewrites steps by index and adds or removes steps at the end. A step
whose text would get another index must therefore have nothing but text.
"""

from collections.abc import Sequence
from dataclasses import astuple

from rapidfuzz import fuzz

from connectors.markup.render.spans import replace_unprintable
from connectors.records import Step, TestCase
from connectors.test_management.errors import UpdateRefusedError
from connectors.test_management.records import ToolStep, ToolTest
from connectors.test_management.rich_text import Markup, edit_markup, render_text

MAX_TITLE_LENGTH = 255
ZEPHYR_MAX_STEPS = 100  # per request; overwriting more would delete the rest between two requests
_PAIRING_SCORE = 50  # added to the similarity (0 to 100), so that a rewritten step is an edit and not a removal


def plan_update(current: ToolTest, proposed: TestCase) -> ToolTest:
    """Return `current` with the title, precondition and steps of `proposed`, or raise UpdateRefusedError.

    `proposed` is an edited `current.to_test_case()`. Only changed words are replaced in the raw markup. Every returned
    update can be undone. The result equals `current` if no word differs.
    """
    is_same_title = proposed.title.split() == current.title.split()
    changes: dict[str, object] = {
        "title": current.title if is_same_title else normalize_title(proposed.title),
        "precondition": _plan_precondition(current, proposed.precondition),
    }
    if current.kind == "steps":
        changes["steps"] = _plan_steps(current, proposed.steps)
    else:
        changes["script"] = _plan_script(current, proposed.steps)
    return current.model_copy(update=changes)


def normalize_title(title: str) -> str:
    title = " ".join(replace_unprintable(title).split())
    if not 0 < len(title) <= MAX_TITLE_LENGTH:
        raise UpdateRefusedError(f"A test's title must have 1 to {MAX_TITLE_LENGTH} characters.")
    return title


def render_step(step: Step, markup: Markup) -> ToolStep:
    action, data, expected = (render_text(cell, markup) for cell in astuple(step))
    return ToolStep(action=action, data=data, expected=expected)


def validate_new_steps(required_fields: Sequence[str]) -> None:
    if required_fields:
        raise UpdateRefusedError(f"A new step needs a value for the required field {required_fields[0]}.")


def _plan_precondition(current: ToolTest, text: str) -> str:
    if current.tool == "zephyr-cloud":
        return edit_markup(current.precondition, text, current.markup, "The precondition")
    words = " ".join(text.split())
    keys = [item.key for item in current.shared_preconditions]
    disclosed_keys = [key for key in keys if f"Shared precondition {key}:" in words]
    if words.split() == current.to_test_case(disclosed_keys=disclosed_keys).precondition.split():
        return current.precondition
    if keys:
        raise UpdateRefusedError(f"The precondition is shared with other tests; edit it in {', '.join(keys)}.")
    raise UpdateRefusedError("A precondition is a separate issue in Xray; add it there.")


def _plan_steps(current: ToolTest, proposed: Sequence[Step]) -> tuple[ToolStep, ...]:
    old_texts = [_join_cells(step.to_step(current.markup)) for step in current.steps]
    sources = _align_texts(old_texts, [_join_cells(step) for step in proposed])
    for index, old in enumerate(current.steps):
        new_index = sources.index(index) if index in sources else None
        if old.called_test and (new_index != index or _join_cells(proposed[index]) != old_texts[index]):
            raise UpdateRefusedError(f"Step {index + 1} calls another test, so it cannot be changed, moved or removed.")
        if new_index != index:
            _validate_movable_step(current, index)
    if len(proposed) != len(current.steps):  # undoing a removal adds a step
        validate_new_steps(current.required_step_fields)
    steps = []
    for index, (source, step) in enumerate(zip(sources, proposed, strict=True)):
        cells = render_step(step, current.markup) if source is None else current.steps[source]
        if source is not None and not cells.called_test:
            pairs = zip(cells.cells, astuple(step), strict=True)
            action, data, expected = (edit_markup(*pair, current.markup, f"Step {source + 1}") for pair in pairs)
            cells = ToolStep(action=action, data=data, expected=expected)
        steps.append((current.steps[index] if index < len(current.steps) else ToolStep()).replace_cells(cells))
    is_too_long = current.tool == "zephyr-cloud" and max(len(steps), len(current.steps)) > ZEPHYR_MAX_STEPS
    if is_too_long and tuple(steps) != current.steps:
        raise UpdateRefusedError(f"Zephyr cannot rewrite more than {ZEPHYR_MAX_STEPS} steps without deleting some.")
    return tuple(steps)


def _validate_movable_step(test: ToolTest, index: int) -> None:
    step, problem = test.steps[index], f"Step {index + 1} would be moved or removed"
    if test.tool == "zephyr-cloud":
        raise UpdateRefusedError(f"{problem}, which loses or misplaces any attachments: Zephyr does not report them.")
    if step.attachments:
        raise UpdateRefusedError(f"{problem}, which would lose or misplace its attachments.")
    if step.filled_fields:
        raise UpdateRefusedError(f"{problem}, which would lose or misplace the values of its custom fields.")


def _plan_script(current: ToolTest, proposed: Sequence[Step]) -> str:
    if any(step.data.strip() or step.expected.strip() for step in proposed):
        raise UpdateRefusedError("The test has a script, which would be replaced by steps.")
    text = "\n".join(step.action for step in proposed)
    if current.kind == "text":
        script = edit_markup(current.script, text, current.markup, "The script")
    else:
        script = _edit_lines(current.script, [replace_unprintable(line).strip() for line in text.split("\n")])
    if script != current.script and current.tool == "xray-datacenter":
        raise UpdateRefusedError("Only manual steps can be written to Xray Data Center; edit the definition there.")
    if script != current.script and not (text.strip() and current.script.strip()):
        raise UpdateRefusedError("An empty script cannot be written or restored.")
    return script


def _edit_lines(script: str, texts: list[str]) -> str:
    """Replace the non-blank lines of `script` with `texts`, preserving indentation, blank lines and line endings."""
    lines, texts = script.split("\n"), list(filter(None, texts))
    line_indices = [index for index, line in enumerate(lines) if line.strip()]
    sources = _align_texts([lines[index].strip() for index in line_indices], texts)
    output = [[] if line.strip() else [line] for line in lines]
    index = line_indices[0] if line_indices else 0
    for source, text in zip(sources, texts, strict=True):
        index = index if source is None else line_indices[source]
        is_unchanged = lines[index].split() == text.split()
        output[index].append(lines[index] if is_unchanged else lines[index].replace(lines[index].strip(), text, 1))
    return "\n".join(line for group in output for line in group)


def _join_cells(step: Step) -> str:
    return "\n".join(" ".join(cell.split()) for cell in astuple(step))


def _align_texts(old: Sequence[str], new: Sequence[str]) -> list[int | None]:
    """Return, for each of `new`, the index in `old` that it is an edit of, or None. Ties pair the earliest texts."""
    scores = [[0] * (len(new) + 1) for _ in range(len(old) + 1)]

    def get_pair_score(i: int, j: int) -> int:
        return _PAIRING_SCORE + int(fuzz.ratio(old[i], new[j])) + scores[i + 1][j + 1]

    for i in reversed(range(len(old))):
        for j in reversed(range(len(new))):
            scores[i][j] = max(get_pair_score(i, j), scores[i + 1][j], scores[i][j + 1])
    sources: list[int | None] = [None] * len(new)
    i = j = 0
    while i < len(old) and j < len(new):
        if scores[i][j] == get_pair_score(i, j):
            sources[j], i, j = i, i + 1, j + 1
        elif scores[i][j] == scores[i + 1][j]:
            i += 1
        else:
            j += 1
    return sources
