"""What members may not set, and what `doctor` says about how skills are written and saved."""

from tests.bot.commands.client import ADMIN, MEMBER

RUNS_TEXT = """
[skills.calc]
params = { sum = "1", label = "" }
steps = [{ run = ["python3", "-c", "print({sum})", "{label}"] }]
"""


def warnings_of(client):
    return "\n".join(each["text"] for each in client.data("doctor")["findings"] if each["level"] == "warn")


def test_only_an_admin_sets_text_that_runs_as_code(client):
    client.declare(RUNS_TEXT)
    client.ok("allow here", ADMIN)
    client.ok("add sums manual calc label=mine", MEMBER)
    for command in ("add more manual calc sum=2", "edit sums sum=2", "run sums SUM=2"):
        assert "runs the text of sum as code" in client.refusal(command, MEMBER)
    client.ok("edit sums sum=2", ADMIN)


def test_doctor_names_such_a_parameter_and_a_file_that_is_not_utf_8(client):
    client.declare(RUNS_TEXT)
    assert "calc runs the text of sum as code" in warnings_of(client)
    assert "UTF-8" not in warnings_of(client)
    (client.home / ".env").write_bytes("NOTE=备份".encode("gbk"))
    assert ".env is not UTF-8, and was read as GBK" in warnings_of(client)
