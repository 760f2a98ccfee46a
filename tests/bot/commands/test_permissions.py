import pytest

from bot.commands import Caller, commands
from storage import people
from tests.bot.commands.desk import ADMIN, MEMBER, NEIGHBOUR, OWNER, READER, SKILLS, STRANGER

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
def _two_chats(desk):
    desk.ok("allow here", ADMIN)
    desk.ok("allow feishu:sales")
    desk.ok("add ours 0 2 * * * copy tag=private", MEMBER)
    desk.ok("run ours", MEMBER)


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
def test_every_verb_against_every_role(desk, caller, may):
    let_in = {
        verb
        for verb, (use, _) in USES.items()
        if getattr(desk.reply(use, caller), "code", "") not in TURNED_AWAY
    }
    assert let_in == {verb for verb, (_, role) in USES.items() if role in may} - (
        {"pair"} if caller is READER else set()
    )


def test_no_verb_shows_or_touches_another_chats_job(desk):
    before = desk.data("list"), desk.data("tasks")
    for use, _ in USES.values():
        if "ours" in use or "T1" in use:
            assert "private" not in desk.refusal(use, NEIGHBOUR), use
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
        assert "ours" not in desk.reply(use, NEIGHBOUR).text, use
    desk.ok("remove a")
    assert (desk.data("list"), desk.data("tasks")) == before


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
def test_what_a_member_may_not_write(desk, typed):
    desk.ok("add backup manual shell command=old chat=feishu:ops")
    desk.ok("edit backup command=new")
    desk.ok("run backup")
    desk.ok("cancel T2")
    before = desk.data("list"), desk.data("tasks")
    desk.refusal(typed, MEMBER)
    assert (desk.data("list"), desk.data("tasks")) == before


def test_a_chat_has_at_most_fifty_jobs(desk):
    for number in range(49):
        desk.ok(f"add job{number} manual remind text=hi", MEMBER)
    assert "50 jobs" in desk.refusal("add one-more manual remind text=hi", MEMBER)
    desk.ok("add one-more manual remind text=hi", ADMIN)


def test_a_shell_command_is_written_at_the_machine_and_never_shown_to_a_group(desk):
    for caller in (ADMIN, Caller("http:token", "admin")):
        assert "CRONBEAT_ALLOW_SHELL" in desk.refusal("add a manual shell command=id", caller)
    desk.ok("add backup manual shell command=dump -p hunter2 chat=feishu:ops")
    assert "hunter2" in desk.say("show backup", OWNER)
    assert "hunter2" not in desk.say("show backup", ADMIN) + desk.say("list", MEMBER)

    desk.environ["CRONBEAT_ALLOW_SHELL"] = "true"
    desk.declare("")
    desk.ok("add a manual shell command=id", ADMIN)


def test_a_denied_person_stays_out_of_an_allowed_chat(desk):
    desk.ok("deny @feishu:ann", ADMIN)
    assert "allow feishu:ann" in desk.refusal("list", MEMBER)
    assert "CRONBEAT_ADMINS" in desk.refusal("deny feishu:boss")
    assert desk.data("allow")["feishu:ann"] == "denied"


def test_a_pairing_code_works_once(desk):
    code = desk.data("pair")["code"]
    desk.ok(f"配对 {code.lower()}", STRANGER)
    assert desk.data("whoami", STRANGER)["role"] == "admin"
    desk.refusal(f"pair {code}", MEMBER)


def test_a_pairing_code_expires_and_resists_guessing(desk):
    code = desk.data("pair")["code"]
    for guess in range(people.GUESSES_EACH):
        desk.refusal(f"pair {guess}", STRANGER)
    desk.refusal(f"pair {code}", STRANGER)

    desk.now = people.grants()[0].at + people.CODE_LIFE + 60
    desk.refusal(f"pair {code}", MEMBER)


def test_an_admins_pause_of_an_admin_only_job_stands(desk):
    desk.ok("add backup 0 2 * * * shell command=id chat=feishu:ops")
    desk.ok("pause backup", MEMBER)
    desk.ok("resume backup", MEMBER)

    desk.ok("pause backup ours", MEMBER)
    desk.ok("pause backup", ADMIN)
    for typed in ("resume backup", "pause backup 1s", "resume b*", "undo"):
        assert "an admin paused it" in desk.refusal(typed, MEMBER), typed
    desk.ok("pause all 1s", MEMBER)
    desk.refusal("resume backup", MEMBER)

    desk.ok("resume backup")
    desk.ok("pause all")
    desk.ok("resume all", MEMBER)
    assert desk.data("show backup")["paused"]


def test_a_member_cannot_undo_their_edit_once_the_skill_is_for_admins(desk):
    desk.ok("edit ours 0 3 * * *", MEMBER)
    desk.declare(SKILLS.replace("retries = 0", "admin_only = true"))
    assert "is for admins" in desk.refusal("undo", MEMBER)


def test_a_member_cannot_steer_an_admin_only_job_through_its_leader(desk):
    desk.ok("add middle after ours copy", MEMBER)
    desk.ok("add backup after middle shell command=id chat=feishu:ops")
    for typed in ("edit ours * * * * *", "edit middle on=any", "remove middle"):
        assert "runs after" in desk.refusal(typed, MEMBER), typed
    desk.ok("edit ours tag=mine", MEMBER)

    desk.ok("remove middle")
    assert "runs after" in desk.refusal("add middle * * * * * copy", MEMBER)
    assert "runs after" in desk.refusal("rename ours middle", MEMBER)


def test_a_follower_does_not_follow_another_chats_job_of_the_same_name(desk):
    desk.ok("add lead manual remind text=ours", MEMBER)
    desk.ok("add spy after lead remind text=seen", MEMBER)
    desk.ok("remove lead", MEMBER)
    desk.ok("add lead manual remind text=theirs", NEIGHBOUR)

    assert desk.finish("run lead", NEIGHBOUR)["status"] == "succeeded"
    assert desk.data("tasks spy") == []
    assert "follows nothing" in desk.say("show spy", MEMBER)
    assert "follows nothing" in desk.say("why spy", MEMBER)


def test_undo_does_not_tie_a_follower_to_a_job_that_the_caller_cannot_see(desk):
    desk.ok("add lead manual copy", MEMBER)
    desk.ok("add spy after lead copy", MEMBER)
    desk.ok("edit spy manual", MEMBER)
    desk.ok("remove lead", MEMBER)
    desk.ok("add lead manual copy", NEIGHBOUR)

    assert "no job “lead”" in desk.refusal("undo spy", MEMBER)
    assert desk.data("show spy")["schedule"] == "manual"


def test_an_admin_makes_another_and_the_last_one_stays(desk):
    del desk.environ["CRONBEAT_ADMINS"]
    desk.declare(SKILLS)
    desk.ok("allow @feishu:boss admin")
    for typed, caller in [("deny feishu:boss", OWNER), ("allow feishu:boss member", ADMIN)]:
        assert "last admin" in desk.refusal(typed, caller)
    assert "cannot be an admin" in desk.refusal("allow here admin", ADMIN)
    desk.refusal("allow @feishu:ann admin", MEMBER)

    desk.ok("允许 @feishu:ann 管理员", ADMIN)
    desk.ok("allow @feishu:boss member", MEMBER)
    assert [desk.data("whoami", caller)["role"] for caller in (ADMIN, MEMBER)] == ["member", "admin"]
