"""A site's own confirmer: the example in the docs, and plugins that misbehave."""

import asyncio
import re
import subprocess
import sys
import threading
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

from confirmers import Finding, Judgement
from gateway.plugins import GROUP, BadPlugin, Plugin, load_plugins
from policies.actions import ACTIONS
from tests.confirmers.losses import NEVER_ARRIVED, OPEN, PERSON, REPLY_LOST, last_look, lose, outcome
from tests.site import FORWARD, ISSUE, eventually
from tests.virtual_time import ThreadedPlugin

PAGE = Path(__file__).parents[2] / "docs" / "plugins.md"


def install(folder, files):
    """Build and install a package as pip would, without the network. Returns the path that it went to."""
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    options = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache", "--python", sys.executable]
    command = [sys.executable, "-m", "uv", "pip", "install", *options, "--target", folder / "installed"]
    subprocess.run([*command, folder / "site-steps"], check=True)
    return folder / "installed"


def example():
    return dict(re.findall(r"`(site-steps/\S+)`:\n\n```\w+\n(.*?)```", PAGE.read_text(), re.DOTALL))


@pytest.fixture(scope="module")
def installed_example(tmp_path_factory):
    return install(tmp_path_factory.mktemp("example"), example())


@pytest.mark.parametrize(("loss", "state"), [(REPLY_LOST, "applied"), (NEVER_ARRIVED, PERSON)])
async def test_the_documented_example_replaces_a_built_in(
    installed_example, start_site, monkeypatch, loss, state
):
    monkeypatch.syspath_prepend(installed_example)
    entry = await outcome(await start_site({"move_seconds": 0}), loss, *FORWARD)
    assert (entry["state"], entry["changedBy"]) == (state, "confirmer:steps")


def test_one_that_cannot_load_stops_the_start_with_its_name(tmp_path):
    path = install(tmp_path, example() | {"site-steps/site_steps.py": "import a_missing_library"})
    (tmp_path / "gateway.toml").write_text(
        'listen = "127.0.0.1:0"\n[platform]\nurl = "http://127.0.0.1:1"\naccess_token = "t"'
    )
    command = [sys.executable, "-m", "gateway", "serve", "--config", tmp_path / "gateway.toml"]
    done = subprocess.run(command, env={"PYTHONPATH": str(path)}, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert re.fullmatch(r"station-gateway: confirmer steps cannot load: .*a_missing_library'\n", done.stderr)


def test_every_listed_action_has_a_built_in_and_is_documented():
    listed = {name for name, action in ACTIONS.items() if not action.unlisted}
    assert {action for action, plugin in load_plugins().items() if plugin.built_in} == listed
    documented = re.search(r"\| `covers` \|(.*)", PAGE.read_text())[1]
    assert set(re.findall(r"`(\w+)`", documented)) == listed


class Misbehaving:
    covers = ("issue",)

    def __init__(self, step=None):
        self.step = step

    async def baseline(self, command, site):
        return None

    async def judge(self, case, site):
        return await self.step(site)


class Misspelt(Misbehaving):
    covers = ("isue",)


@pytest.mark.parametrize(
    ("classes", "words"),
    [(["Misspelt"], "ours0 covers 'isue'"), (["Misbehaving"] * 2, "ours0 and ours1 both cover issue")],
)
def test_a_wrong_list_of_actions_is_named(classes, words):
    points = [EntryPoint(f"ours{n}", f"{__name__}:{name}", GROUP) for n, name in enumerate(classes)]
    with pytest.raises(BadPlugin, match=words):
        load_plugins(points)


async def raises(site):
    raise KeyError("x")


async def exits(site):
    sys.exit()


async def hangs(site):
    await asyncio.Event().wait()


async def returns_a_word(site):
    return "applied"


async def forges_a_judgement(site):
    return Judgement.model_construct(finding="certainly", summary="")


async def sends(site):
    await site.query("issue", taskCode="TM-001")
    return Judgement(finding=Finding.APPLIED, summary="Sent again.")


async def start_with(start_site, confirmer, kind=Plugin):
    return await start_site(plugins=load_plugins() | {"issue": kind("ours", confirmer, built_in=False)})


async def says(site, entry_id, words):
    async def history_says():
        entry = await site.entry(entry_id)
        return any(words in step["reason"] for step in entry["history"]) and entry

    return await eventually(history_says)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (raises, "raised an error"),
        (exits, "raised an error"),
        (returns_a_word, "not a judgement"),
        (forges_a_judgement, "not a judgement"),
        (sends, "A read failed"),
    ],
)
@pytest.mark.real_time
async def test_a_failing_judge_leaves_the_entry_unknown_and_the_history_says_so(start_site, step, words):
    await assert_left_unknown(start_site, step, words)


async def test_a_judge_that_hangs_leaves_the_entry_unknown_and_the_history_says_so(start_site):
    await assert_left_unknown(start_site, hangs, "did not answer in time")


async def assert_left_unknown(start_site, step, words):
    site = await start_with(start_site, Misbehaving(step))
    entry = await says(site, await lose(site, REPLY_LOST, *ISSUE), words)
    assert (entry["state"], last_look(entry)["by"]) == (OPEN, "confirmer:ours")
    assert len(site.sim.arrivals("issue")) == 1


@pytest.mark.real_time
async def test_a_judge_reads_the_platform_from_a_thread_of_its_own(start_site):
    async def reads(site):
        robots = (await site.query("dogPage"))["total"]
        return Judgement(
            finding=Finding.ASK_PERSON, summary=f"{threading.current_thread().name} saw {robots}."
        )

    site = await start_with(start_site, Misbehaving(reads))
    await says(site, await lose(site, REPLY_LOST, *ISSUE), "ours saw 3.")


async def test_a_blocking_judge_holds_up_nothing_else(start_site):
    blocked, unblock = threading.Event(), threading.Event()

    async def blocks(site):
        blocked.set()
        unblock.wait(60)

    site = await start_with(start_site, Misbehaving(blocks), ThreadedPlugin)
    try:
        entry_id = await lose(site, REPLY_LOST, *ISSUE)
        assert await asyncio.to_thread(blocked.wait, 60)
        entry = await says(site, entry_id, "did not answer in time")
        assert entry["state"] == OPEN
        assert (await site.call("issue", {"taskCode": "TM-002"})).outcome == "succeeded"
        disabled = await outcome(
            site, REPLY_LOST, "switchTaskModelStatus", {"taskCode": "TM-003", "isEnable": 0}
        )
        assert disabled["state"] == "applied"
    finally:
        unblock.set()


async def not_json(site):
    return object()


@pytest.mark.parametrize("step", [raises, hangs, not_json])
async def test_a_failing_baseline_does_not_hold_the_command_back(start_site, step):
    class NoBaseline(Misbehaving):
        async def baseline(self, command, site):
            return await self.step(site)

        async def judge(self, case, site):
            return Judgement(finding=Finding.ASK_PERSON, summary=f"The baseline is {case.baseline}.")

    site = await start_with(start_site, NoBaseline(step))
    await says(site, await lose(site, REPLY_LOST, *ISSUE), "The baseline is None.")
    assert len(site.sim.patrols("TM-001")) == 1
