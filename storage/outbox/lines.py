"""Which deliveries may go to a target next. Thousands may wait, so each query follows an index.

A job's alerts to one target form a line, in the order in which they were queued. So do its notices, with its
own content behind them. Messages with no job share their lines.
"""

from storage.db.database import execute
from storage.outbox.models import IS_PENDING, NOTICES, OF_JOB, Delivery, DeliveryForm, Topic

MOST_TOGETHER = 1000  # deliveries in one request


def first_in_line(target: str, now: float) -> list[Delivery]:
    """Return, for each topic, the least tried of the due deliveries that have none ahead of them."""
    rows = execute(_FIRST_OF_EACH_TOPIC, (target, now)).fetchone()
    return [Delivery.load(delivery_id) for delivery_id in rows if delivery_id]


def due_with(first: Delivery, now: float, form: DeliveryForm | None = None) -> list[Delivery]:
    """Return the due deliveries with the same target and topic, of one form or of any, oldest first."""
    query = f"SELECT id FROM delivery WHERE {IS_PENDING} AND target = ? AND topic = ? AND due_at + 0 <= ?"
    if form:
        query += f" AND form = '{form}'"
    rows = execute(f"{query} ORDER BY id LIMIT ?", (first.target, first.topic.value, now, MOST_TOGETHER))
    return [Delivery.load(row[0]) for row in rows.fetchall()]


def _first_of(topic: Topic) -> str:
    """Return the query for one topic, in which `given` has the target and the time.

    The `+ 0` keeps the planner from the index of due times, whose order is not the one wanted.
    """
    is_due = f"{IS_PENDING} AND target = given.chosen AND due_at + 0 <= given.moment"
    same_job = f"{OF_JOB} = coalesce(mine.job_id, 0)"
    conditions = [is_due, f"topic = '{topic}'"]
    for ahead in _ways_to_be_ahead(topic):
        conditions.append(f"NOT EXISTS (SELECT 1 FROM delivery WHERE {is_due} AND {same_job} AND {ahead})")
    return f"(SELECT id FROM delivery AS mine WHERE {' AND '.join(conditions)} ORDER BY tries, id LIMIT 1)"


def _ways_to_be_ahead(topic: Topic) -> list[str]:
    """Return the conditions on which another delivery of the job goes before `mine`, which has this topic."""
    if topic is Topic.TEST:
        return []
    if topic is Topic.NOTICE:
        return [f"topic = '{Topic.NOTICE}' AND id < mine.id"]
    if topic is Topic.CONTENT:
        return [f"topic = '{Topic.NOTICE}'", f"topic = '{Topic.CONTENT}' AND id < mine.id"]
    alerts = ", ".join(f"'{each}'" for each in Topic if each not in NOTICES)
    return [f"topic IN ({alerts}) AND id < mine.id"]


_FIRST_OF_EACH_TOPIC = (
    f"SELECT {', '.join(map(_first_of, Topic))}"
    " FROM (SELECT CAST(? AS TEXT) AS chosen, CAST(? AS DOUBLE PRECISION) AS moment) AS given"
)
