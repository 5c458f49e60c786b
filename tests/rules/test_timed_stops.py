"""A stop wins: `Stop-After` ends its own start whatever else happens to the camera, and no newer one."""

import asyncio

from tests.rules.support import ASYNC, camera, not_sent, sent, turning, zooming
from tests.site import PAN, PAN_STOP

ZOOM, ZOOM_STOP = camera(1, unit=4), camera(1, value=0, unit=4)


async def test_a_timed_stop_survives_someone_elses_lost_stop(site):
    site.fault("hold", "cameraCtrl", seconds=2)
    pan = asyncio.create_task(site.call(*PAN, headers={"Stop-After": "10"}))
    await asyncio.sleep(1)
    site.fault("drop_before", "cameraCtrl")
    assert (await site.call(*PAN_STOP, caller="other")).status == 504
    await asyncio.gather(pan, asyncio.sleep(12))
    assert (turning(site), sent(site, PAN_STOP)) == (False, 2)


async def test_a_timed_stop_that_is_lost_while_its_start_is_slow_is_pursued(site):
    site.fault("hold", "cameraCtrl", seconds=2.3)
    site.fault("drop_before", "cameraCtrl")
    await site.call(*PAN, headers={"Stop-After": "1.9"})
    await asyncio.sleep(10)
    assert (turning(site), sent(site, PAN_STOP)) == (False, 2)


async def test_autofocus_does_not_cancel_the_timed_stop_of_a_zoom(site):
    await site.call(*ZOOM, headers={"Stop-After": "5"})
    await asyncio.sleep(1)
    assert (await site.call(*camera(5, unit=4))).outcome == "succeeded"
    await asyncio.sleep(6)
    assert (zooming(site), sent(site, ZOOM_STOP)) == (False, 1)


async def test_a_timed_stop_leaves_alone_a_newer_pan_that_was_first_tried_before_the_older_was_sent(site):
    await not_sent(site, PAN, key="a")
    await not_sent(site, camera(3), key="b")
    await site.call(*PAN, key="a", headers={"Stop-After": "5"})
    assert (await site.call(*camera(3), key="b")).outcome == "succeeded"
    await asyncio.sleep(10)
    assert (turning(site), sent(site, PAN_STOP)) == (True, 0)


async def test_a_timed_start_that_lands_during_an_orderly_shutdown_is_stopped(site):
    site.fault("hold", "cameraCtrl", seconds=3)
    await site.call(*PAN, headers=ASYNC | {"Stop-After": "10"})
    await asyncio.sleep(0.5)
    await site.stop()
    assert (site.sim.arrivals("cameraCtrl")[0].accepted, turning(site)) == (True, False)


async def test_a_timed_stop_is_withheld_while_a_newer_pan_is_in_doubt(site):
    await site.call(*PAN, headers={"Stop-After": "5"})
    await site.lose("drop_after", *camera(3))
    await asyncio.sleep(10)
    assert (turning(site), sent(site, PAN_STOP)) == (True, 0)


async def test_a_timed_stop_whose_try_at_a_shutdown_is_lost_goes_on_time_after_the_restart(site):
    await site.call(*PAN, headers={"Stop-After": "20"})
    site.fault("drop_before", "cameraCtrl")
    await site.restart()
    assert (turning(site), sent(site, PAN_STOP)) == (True, 1)
    await asyncio.sleep(21)
    assert (turning(site), sent(site, PAN_STOP)) == (False, 2)
