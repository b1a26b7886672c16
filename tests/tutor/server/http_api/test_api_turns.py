import asyncio

import pytest

from affectd.protocol.topics import Address
from affectd.tutor.server.api.platform import turns
from affectd.tutor.server.api.platform.errors import ApiError
from affectd.tutor.server.live.lesson import LiveLesson
from affectd.tutor.server.live.messenger import NO_ANSWER, RefusedError
from affectd.tutor.server.live.tasks import TaskReport
from affectd.tutor.server.storage.school import LessonRecord

LESSON, TASK = LiveLesson(LessonRecord(Address("s", "u"), "l", "ada", 0), 0), TaskReport("right")


def test_the_retry_of_an_unanswered_post_is_the_same_command_to_the_unit():
    sent = []

    async def unanswered(command_id):
        sent.append(command_id)
        raise RefusedError(NO_ANSWER)

    for key in ("k", "k", "other", None, None):  # each time as after a restart
        with pytest.raises(RefusedError):
            asyncio.run(turns.LessonTurns(lambda: 100).take(LESSON, key, TASK, unanswered))
    assert (sent[0] == sent[1], len(set(sent))) == (True, 4)


def test_a_flood_of_posts_to_one_lesson_is_refused():
    async def send(_):
        return TASK

    async def flood():
        limited = turns.LessonTurns(lambda: 100)
        for _ in range(turns.POSTS_AT_ONCE):
            await limited.take(LESSON, None, TASK, send)
        with pytest.raises(ApiError) as refusal:
            await limited.take(LESSON, None, TASK, send)
        return refusal.value.response()

    response = asyncio.run(flood())
    assert (response.status_code, response.headers["Retry-After"]) == (429, "1")
