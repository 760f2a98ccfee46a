from bot.logs.processors import EventFormatter, console_renderer
from storage.states import TaskStatus


def test_a_state_is_logged_as_its_stored_word():

    [line] = EventFormatter("en", "UTC").lines(0.0, "info", "task ended", [{"status": TaskStatus.FAILED}])
    assert console_renderer(is_terminal=False)(None, "info", line).endswith("task ended status='failed'")
