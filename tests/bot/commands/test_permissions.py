import pytest

from bot.commands import Caller, commands
from storage import people
from tests.bot.commands.client import ADMIN, MEMBER, NEIGHBOUR, OWNER, READER, SKILLS, STRANGER

# One use of every verb, and the least role that may make it.
USES = {
    "help": ("help add", "anyone"),
    "whoami": ("whoami", "anyone"),
    "pair": ("pair WRONG", "anyone"),
    "list": ("list", "reader"),
    "show": ("show ours", "reader"),
    "tasks": ("tasks ours", "reader"),
    "task": ("task T1", "reader"),
    "logs": ("logs T1", "reader"),
    "why": ("why ours", "reader"),
    "plan": ("plan ours avg=1m", "reader"),
    "explain": ("explain ours", "reader"),
    "skills": ("skills", "reader"),
    "status": ("status", "reader"),
    "alerts": ("alerts ours", "reader"),
    "add": ("add next after ours copy", "member"),
    "edit": ("edit ours limit=1", "member"),
    "pause": ("pause ours", "member"),
    "resume": ("resume ours", "member"),
    "skip": ("skip ours", "member"),
    "rename": ("rename ours OURS", "member"),
    "run": ("run ours", "member"),
    "cancel": ("cancel T1", "member"),
    "retry": ("retry T1", "member"),
    "ignore": ("ignore T1", "member"),
    "approve": ("approve T1", "member"),
    "backfill": ("backfill ours yesterday", "member"),
    "try": ("try ours", "member"),
    "reject": ("reject T1", "member"),
    "normal": ("normal T1", "member"),
    "remove": ("remove ours", "member"),
    "undo": ("undo ours", "member"),
    "ack": ("ack T1", "member"),
    "snooze": ("snooze T1 1h", "member"),
    "digest": ("digest", "reader"),
    "mute": ("mute ours 1h", "member"),
    "watch": ("watch theirs daily 2:00", "member"),
    "hook": ("hook ours", "admin"),
    "login": ("login", "admin"),
    "doctor": ("doctor", "admin"),
    "allow": ("allow feishu:someone", "admin"),
    "deny": ("deny feishu:someone", "admin"),
}
TURNED_AWAY = ("command.stranger", "command.admins_only", "command.read_only")


@pytest.fixture(autouse=True)
def _two_chats(client):
    client.ok("allow here", ADMIN)
    client.ok("allow feishu:sales")
    client.ok("add ours 0 2 * * * copy tag=private", MEMBER)
    client.ok("run ours", MEMBER)


def test_the_table_above_has_every_verb():
    assert USES.keys() == commands().keys()


@pytest.mark.parametrize(
    ("caller", "may"),
    [
        (STRANGER, {"anyone"}),
        (READER, {"anyone", "reader"}),
        (MEMBER, {"anyone", "reader", "member"}),
        (ADMIN, {"anyone", "reader", "member", "admin"}),
    ],
)
def test_every_verb_against_every_role(client, caller, may):
    let_in = {
        verb
        for verb, (use, _) in USES.items()
        if getattr(client.reply(use, caller), "code", "") not in TURNED_AWAY
    }
    assert let_in == {verb for verb, (_, role) in USES.items() if role in may} - (
        {"pair"} if caller is READER else set()
    )


def test_no_verb_shows_or_touches_another_chats_job(client):
    before = client.data("list"), client.data("tasks")
    for use, _ in USES.values():
        if "ours" in use or "T1" in use:
            assert "private" not in client.refusal(use, NEIGHBOUR), use
    for use in (
        "list",
        "tasks",
        "status",
        "alerts",
        "pause all",
        "resume all",
        "show our",
        "add a 0 2 * * * copy tag=private",
    ):
        assert "ours" not in client.reply(use, NEIGHBOUR).text, use
    client.ok("remove a")
    assert (client.data("list"), client.data("tasks")) == before


@pytest.mark.parametrize(
    "typed",
    [
        "add a manual shell command=id",
        "add a manual openclaw skill=x",
        "add a manual copy retries=9",
        "add a manual copy chat=feishu:sales",
        "add a manual copy alert_urls=http://127.0.0.1/",
        "add a manual copy undeclared=1",
        "add a manual copy tag=--config=/etc/passwd",
        "add a */10 * * * * * copy",
        "edit ours every 5 seconds",
        "edit ours timeout=",
        "edit all chat=here",
        "run ours mark_done=true",
        "run backup command=id",
        "edit backup command=id",
        "retry T2 command=id",
        "undo backup",
        "edit backup * * * * *",
        "edit backup after ours",
        "edit backup tz=UTC",
        "edit backup skill=copy",
        "edit ours backup 0 3 * * *",
        "edit ours skill=shell command=id",
        "rename backup mine",
        "skip backup 0",
        "remove backup",
        "run backup limit=1",
        "retry T2 notify=output",
        "alerts here",
    ],
)
def test_what_a_member_may_not_write(client, typed):
    client.ok("add backup manual shell command=old chat=feishu:ops")
    client.ok("edit backup command=new")
    client.ok("run backup")
    client.ok("cancel T2")
    before = client.data("list"), client.data("tasks")
    client.refusal(typed, MEMBER)
    assert (client.data("list"), client.data("tasks")) == before


def test_a_chat_has_at_most_fifty_jobs(client):
    for number in range(49):
        client.ok(f"add job{number} manual remind text=hi", MEMBER)
    assert "50 jobs" in client.refusal("add one-more manual remind text=hi", MEMBER)
    client.ok("add one-more manual remind text=hi", ADMIN)


def test_a_shell_command_is_written_at_the_machine_and_never_shown_to_a_group(client):
    for caller in (ADMIN, Caller("http:token", "admin")):
        assert "CRONBEAT_ALLOW_SHELL" in client.refusal("add a manual shell command=id", caller)
    client.ok("add backup manual shell command=dump -p hunter2 chat=feishu:ops")
    assert "hunter2" in client.say("show backup", OWNER)
    assert "hunter2" not in client.say("show backup", ADMIN) + client.say("list", MEMBER)

    client.environ["CRONBEAT_ALLOW_SHELL"] = "true"
    client.declare("")
    client.ok("add a manual shell command=id", ADMIN)


def test_a_denied_person_stays_out_of_an_allowed_chat(client):
    client.ok("deny @feishu:ann", ADMIN)
    assert "allow feishu:ann" in client.refusal("list", MEMBER)
    assert "CRONBEAT_ADMINS" in client.refusal("deny feishu:boss")
    assert client.data("allow")["feishu:ann"] == "denied"


def test_a_pairing_code_works_once(client):
    code = client.data("pair")["code"]
    client.ok(f"配对 {code.lower()}", STRANGER)
    assert client.data("whoami", STRANGER)["role"] == "admin"
    client.refusal(f"pair {code}", MEMBER)


def test_a_pairing_code_expires_and_resists_guessing(client):
    code = client.data("pair")["code"]
    for guess in range(people.GUESSES_EACH):
        client.refusal(f"pair {guess}", STRANGER)
    client.refusal(f"pair {code}", STRANGER)

    client.now = people.grants()[0].at + people.CODE_LIFE + 60
    client.refusal(f"pair {code}", MEMBER)


def test_an_admins_pause_of_an_admin_only_job_stands(client):
    client.ok("add backup 0 2 * * * shell command=id chat=feishu:ops")
    client.ok("pause backup", MEMBER)
    client.ok("resume backup", MEMBER)

    client.ok("pause backup ours", MEMBER)
    client.ok("pause backup", ADMIN)
    for typed in ("resume backup", "pause backup 1s", "resume b*", "undo"):
        assert "an admin paused it" in client.refusal(typed, MEMBER), typed
    client.ok("mute backup ours 1h", MEMBER)
    client.ok("undo", MEMBER)
    client.ok("pause all 1s", MEMBER)
    client.refusal("resume backup", MEMBER)

    client.ok("resume backup")
    client.ok("pause all")
    client.ok("resume all", MEMBER)
    assert client.data("show backup")["paused"]


def test_a_member_cannot_undo_their_edit_once_the_skill_is_for_admins(client):
    client.ok("edit ours 0 3 * * *", MEMBER)
    client.declare(SKILLS.replace("retries = 0", "admin_only = true"))
    assert "is for admins" in client.refusal("undo", MEMBER)


def test_a_member_cannot_steer_an_admin_only_job_through_its_leader(client):
    client.ok("add middle after ours copy", MEMBER)
    client.ok("add backup after middle shell command=id chat=feishu:ops")
    for typed in ("edit ours * * * * *", "edit middle on=any", "remove middle"):
        assert "runs after" in client.refusal(typed, MEMBER), typed
    client.ok("edit ours tag=mine", MEMBER)

    client.ok("remove middle")
    assert "runs after" in client.refusal("add middle * * * * * copy", MEMBER)
    assert "runs after" in client.refusal("rename ours middle", MEMBER)


def test_a_follower_does_not_follow_another_chats_job_of_the_same_name(client):
    client.ok("add lead manual remind text=ours", MEMBER)
    client.ok("add spy after lead remind text=seen", MEMBER)
    client.ok("remove lead", MEMBER)
    client.ok("add lead manual remind text=theirs", NEIGHBOUR)

    assert client.finish("run lead", NEIGHBOUR)["status"] == "succeeded"
    assert client.data("tasks spy") == []
    assert "follows nothing" in client.say("show spy", MEMBER)
    assert "follows nothing" in client.say("why spy", MEMBER)


def test_undo_does_not_tie_a_follower_to_a_job_that_the_caller_cannot_see(client):
    client.ok("add lead manual copy", MEMBER)
    client.ok("add spy after lead copy", MEMBER)
    client.ok("edit spy manual", MEMBER)
    client.ok("remove lead", MEMBER)
    client.ok("add lead manual copy", NEIGHBOUR)

    assert "no job “lead”" in client.refusal("undo spy", MEMBER)
    assert client.data("show spy")["schedule"] == "manual"


def test_an_admin_makes_another_and_the_last_one_stays(client):
    del client.environ["CRONBEAT_ADMINS"]
    client.declare(SKILLS)
    client.ok("allow @feishu:boss admin")
    for typed, caller in [("deny feishu:boss", OWNER), ("allow feishu:boss member", ADMIN)]:
        assert "last admin" in client.refusal(typed, caller)
    assert "cannot be an admin" in client.refusal("allow here admin", ADMIN)
    client.refusal("allow @feishu:ann admin", MEMBER)

    client.ok("允许 @feishu:ann 管理员", ADMIN)
    client.ok("allow @feishu:boss member", MEMBER)
    assert [client.data("whoami", caller)["role"] for caller in (ADMIN, MEMBER)] == ["member", "admin"]
