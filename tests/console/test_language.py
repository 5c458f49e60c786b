"""English and Simplified Chinese."""

from string import Formatter

import pytest

from gateway.console import consequences
from gateway.console.catalogue import sentences
from gateway.console.language import chinese
from gateway.console.wording import _ACTIONS, ALERTS, STATES
from policies.actions import ACTIONS
from policies.entry import Alert
from policies.states import State


def test_every_sentence_is_translated():
    """`python -m gateway.console.catalogue` adds new sentences to zh_Hans.po, and drops unused ones."""
    source = sentences()
    assert {"The platform accepted it.", "The robot is charging.", "Log in"} <= source
    assert {sentence for sentence, translation in chinese().items() if translation} == source


def test_a_translation_has_the_placeholders_of_its_sentence():
    def names(text):
        return {name for _, name, _, _ in Formatter().parse(text) if name is not None}

    assert [sentence for sentence, text in chinese().items() if text and names(text) != names(sentence)] == []


def test_every_action_state_and_alert_has_words():
    assert (_ACTIONS.keys(), STATES.keys(), ALERTS.keys()) == (ACTIONS.keys(), set(State), set(Alert))
    assert consequences._BY_ACTION.keys() == ACTIONS.keys()


@pytest.mark.parametrize(
    ("preferred", "title"), [("zh-CN,zh;q=0.9,en;q=0.8", "待处理"), ("de,en;q=0.5,zh;q=0.1", "Queue")]
)
async def test_the_browser_picks_the_language_until_the_operator_does(console, preferred, title):
    console.http.headers.update({"Accept-Language": preferred, "Cookie": "station_zone=../nowhere"})
    assert f"<h1>{title}" in (await console.get()).source
    await console.get(lang="en" if title != "Queue" else "zh")
    assert f"<h1>{title}" not in (await console.get()).source


async def test_every_kind_of_command_has_a_page_in_both_languages(site, console):
    robot, camera, run = (
        {"dogCode": "DOG-002"},
        {"cameraCode": "CAM-002"},
        (await site.call("issue", {"taskCode": "TM-001"})).data,
    )
    commands = [
        *(("taskCtrl", {"taskExecuteCode": run, "command": code}) for code in (2, 3, 9, 4)),
        ("batchCancelTask", {"taskExecuteCodeList": [run]}),
        ("onlySaveTaskModel", {"taskName": "Bay: {x}", "pointCodes": "P-001-1"}),
        *(("switchTaskModelStatus", {"taskCode": "TM-003", "isEnable": flag}) for flag in (0, 1)),
        ("removeTaskModelByCodes", {"taskCodes": ["TM-003", "TM-002", "TM-JOINT", "TM-SIMILAR"]}),
        *(("chargeCtrl", robot | {"command": code}) for code in (1, 2, 9)),
        *(("controlDog", robot | {"type": 2, "command": code}) for code in (3, 0, 15, 16, 99)),
        ("controlDog", robot | {"type": 1, "command": 6, "value": 1}),
        ("setPosToDog", robot | {"edgeCode": "EDGE-002-1", "x": 5, "y": 0}),
        *(
            ("cameraCtrl", camera | {"ctrlType": 5, "command": c, "value": v})
            for c, v in ((1, 1), (77, 0), (5, 1), (77, 1))
        ),
        ("ptzReset", camera),
    ]
    for command in commands:
        await site.call(*command)
    entries = await site.entries()
    assert {entry["action"] for entry in entries} == ACTIONS.keys()
    for language, words in [
        ("en", "Pause the run “North yard round”"),
        ("zh", "启动 South yard camera：放大（红外）"),
    ]:
        history = await console.get("/history", lang=language)
        assert words in history.text and "Bay: {x}" in history.text
        assert {(await console.get(f"/entries/{entry['id']}")).status for entry in entries} == {200}
