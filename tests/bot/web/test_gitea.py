"""A real Gitea on loopback delivers its pushes, in both of its content types."""

import asyncio
import base64
import json
import os
import subprocess

import aiohttp
import pytest

from tests.needs import need
from tests.postgres import free_port
from tests.world import until

SETTINGS = """
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[webhook]
ALLOWED_HOST_LIST = loopback
"""
USER = "owner"
PASSWORD = "only-for-this-test"


@pytest.fixture
async def gitea(tmp_path):
    """A client for the API of a fresh Gitea, logged in as its one user."""
    folder, port = tmp_path / "gitea", free_port()
    folder.mkdir()
    (folder / "app.ini").write_text(SETTINGS.format(port=port))
    program = [need("gitea"), "--work-path", folder, "--config", folder / "app.ini"]
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "USER": USER}
    user = ["--username", USER, "--password", PASSWORD, "--email", "owner@example.invalid"]
    for arguments in (["migrate"], ["admin", "user", "create", *user, "--must-change-password=false"]):
        subprocess.run([*program, *arguments], env=env, check=True, stdout=subprocess.DEVNULL)
    server = subprocess.Popen([*program, "web"], env=env)
    login = {"Authorization": aiohttp.encode_basic_auth(USER, PASSWORD)}
    try:
        async with aiohttp.ClientSession(f"http://127.0.0.1:{port}", headers=login) as client:

            async def is_up():
                assert server.poll() is None
                try:
                    return (await client.get("/api/v1/version")).ok
                except aiohttp.ClientConnectionError:
                    return False

            await until(is_up, 60)
            yield client
    finally:
        server.kill()
        await asyncio.to_thread(server.wait)


@pytest.mark.slow
async def test_a_push_starts_a_task_with_the_json_as_its_payload(gitea, world, start_web):
    async def create(path, **fields):
        response = await gitea.post(f"/api/v1{path}", json=fields)
        assert response.status == 201, await response.text()

    await start_web()
    await create("/user/repos", name="site", auto_init=True, default_branch="main")
    for content_type in ("json", "form"):
        await world.data(
            f"add as-{content_type} manual keep hook_events=push hook_filter=commits.added=a.txt"
        )
        secret = (await world.data(f"hook as-{content_type}"))["secret"]
        config = {
            "url": f"{world.url}/hooks/as-{content_type}",
            "content_type": content_type,
            "secret": secret,
        }
        await create(f"/repos/{USER}/site/hooks", type="gitea", active=True, events=["push"], config=config)
    message = "发布 100% & more+"
    await create(
        f"/repos/{USER}/site/contents/a.txt", content=base64.b64encode(b"a").decode(), message=message
    )

    for content_type in ("json", "form"):
        [task] = await until(lambda name=f"as-{content_type}": world.data(f"tasks {name}"))
        assert (await world.ended(task["id"]))["status"] == "succeeded"
        payload = json.loads((world.home / f"{task['id']}.payload").read_bytes())
        assert payload["ref"] == "refs/heads/main"
        assert payload["head_commit"]["message"].strip() == message
