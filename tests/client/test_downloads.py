"""Saving files: inside the folder, whole or not at all, and never over another."""

import asyncio
import resource

import pytest
from aiohttp import web

from gateway.client import BusinessError, Client, TransportError
from tests.client.test_commands import client_of, scripted
from tests.events.support import web_server
from tests.site import eventually

pytestmark = pytest.mark.virtual_time


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "not" / "yet"


def file(content):
    return lambda: web.Response(body=content, content_type="application/octet-stream")


def contents(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir()}


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("result/TE-1/P042.jpg", "P042.jpg"),
        ("../../up.jpg", "up.jpg"),
        ("/var/station/a.jpg", "a.jpg"),
        ("C:\\station\\..\\b.jpg", "b.jpg"),
        ("%2e%2e%2fc.jpg", "%2e%2e%2fc.jpg"),
        ("result/TE-1/", "TE-1"),
        *((path, "file") for path in ("", "/", "a/..", "a/.", " ")),
        (".profile", "profile"),
        ("-rf", "rf"),
        ("08:00\n\0\ud800.jpg", "08_00___.jpg"),
        ("结果/主变 油位.jpg", "主变 油位.jpg"),
        pytest.param("油" * 300 + ".jpg", "油" * 66 + ".jpg", id="long"),
        pytest.param("a." + "b" * 300, "a." + "b" * 198, id="long suffix"),
    ],
    ids=ascii,
)
async def test_it_lands_in_the_folder_whatever_its_name(folder, path, name):
    async with scripted(file(b"one"), file(b"two")) as (client, _):
        assert await client.download({"filePath": path}, f"{folder}/") == folder / name
        second = await client.download(path, folder)
    assert contents(folder) == {name: b"one", second.name: b"two"}


async def test_the_same_file_is_kept_once_and_another_of_its_name_beside_it(folder):
    async with scripted(*map(file, [b"one", b"two"] * 6)) as (client, _):
        paths = await asyncio.gather(*(client.download("a.jpg", folder) for _ in range(12)))
    assert sorted(contents(folder).values()) == [b"one", b"two"]
    assert sorted(path.read_bytes() for path in paths) == [b"one"] * 6 + [b"two"] * 6


@pytest.mark.parametrize("target", ["missing", "same", "other", "."])
async def test_a_link_in_the_folder_is_neither_followed_nor_replaced(tmp_path, folder, target):
    folder.mkdir(parents=True)
    (tmp_path / "same").write_bytes(b"new")
    (tmp_path / "other").write_bytes(b"old")
    (folder / "a.jpg").symlink_to(tmp_path / target)
    async with scripted(file(b"new")) as (client, _):
        saved = await client.download("a.jpg", folder)
    assert (saved.parent, saved.is_symlink(), saved.read_bytes()) == (folder, False, b"new")
    assert (folder / "a.jpg").is_symlink() and (tmp_path / "other").read_bytes() == b"old"
    assert not (tmp_path / "missing").exists()


@pytest.mark.parametrize("framing", ["length", "chunked"])
async def test_a_file_comes_whole_or_not_at_all(start_site, folder, framing):
    site = await start_site(sim={"download_framing": framing, "file_bytes": 2_500_000})
    path = "map/DOG-001.bmp"
    site.fault("cut_download", count=2)
    async with client_of(site) as client:
        with pytest.raises(TransportError, match="broke off"):
            await client.download(path, folder, kind="map")
        assert contents(folder) == {}
        await client.download(path, folder, kind="map")
    assert contents(folder) == {"DOG-001.bmp": site.sim.station.file(path, 1).read()}


@pytest.mark.parametrize("ending", ["cancelled", "silent"])
async def test_it_is_streamed_to_a_hidden_file_that_does_not_outlast_it(folder, ending):
    async def handle(request):
        response = web.StreamResponse(headers={"Content-Type": "application/octet-stream"})
        await response.prepare(request)
        await response.write(bytes(3_000_000))
        await asyncio.Future()

    async with web_server(handle) as url, Client(url, "token") as client:
        download = asyncio.create_task(client.download("a.jpg", folder))
        await eventually(lambda: any(each.stat().st_size for each in folder.glob(".*")))
        assert not (folder / "a.jpg").exists()
        if ending == "cancelled":
            download.cancel()
        with pytest.raises(asyncio.CancelledError if ending == "cancelled" else TransportError):
            await download
    assert contents(folder) == {}


@pytest.mark.parametrize("size", [2000, 3_000_000])
async def test_a_disk_that_takes_no_more_is_its_own_error_and_leaves_nothing(folder, size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    async with scripted(file(bytes(size))) as (client, _):
        with pytest.raises(OSError, match="too large"):
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
            try:
                await client.download("a.jpg", folder)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(folder) == {}


async def test_what_is_no_file_is_not_saved(site, folder):
    async with client_of(site) as client:
        with pytest.raises(BusinessError, match="platform refused"):
            await client.download("result/none.jpg", folder)
        with pytest.raises(BusinessError, match="filePath must not contain"):
            await client.download("../a.jpg", folder)
        with pytest.raises(ValueError, match="use download"):
            await client.query("result/resource", {"filePath": "a.jpg", "type": 2})
    async with scripted(lambda: web.Response(text="<html>Log in", content_type="text/html")) as (client, _):
        with pytest.raises(TransportError, match="not the gateway's"):
            await client.download("a.jpg", folder)
    assert not folder.exists()
