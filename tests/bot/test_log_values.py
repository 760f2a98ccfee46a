from bot.logs.processors import EventFormatter, console_renderer
from storage.states import TaskStatus


def test_a_state_is_logged_as_its_stored_word():
    event = {"timestamp": 0.0, "level": "info", "event": "task ended", "status": TaskStatus.FAILED}
    line = EventFormatter("en", "UTC")(None, "info", event)
    assert console_renderer(is_terminal=False)(None, "info", line).endswith("task ended status='failed'")
