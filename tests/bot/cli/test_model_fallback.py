from bot.cli.context import CliContext
from tests.agents.trace.ferry_project import SPEC
from tests.scripted_model import create_scripted_model


def test_trace_with_a_failing_model_gives_the_result_without_one_and_a_note(storytrace, tmp_path, monkeypatch):
    (spec := tmp_path / "spec.md").write_text(SPEC)
    (tests := tmp_path / "tests.csv").write_text(
        "Test ID,Summary,Action,Expected Result\nT-1,Dog,Reserve a kennel,Reserved\nT-2,Payroll,Run payroll,Paid\n"
    )
    expected = storytrace("trace", str(spec), str(tests))
    monkeypatch.setattr(CliContext, "model", create_scripted_model("no JSON")[0])
    result = storytrace("trace", str(spec), str(tests))
    assert result.out == expected.out and "T-2" in result.out
    assert "worked out without the model" in result.err
