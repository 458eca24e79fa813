import asyncio
import json
import shutil
import subprocess

import pytest
from aiohttp.test_utils import TestClient, TestServer

from gazed.tools.view.server import View
from support.daemon import eventually, with_station

CHROMIUM_FLAGS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]


def test_only_the_page_itself_is_answered(tmp_path):
    view = View(tmp_path / "no-daemon")

    async def visit():
        async with TestClient(TestServer(view.application())) as browser:
            page, own = f"/{view.secret}/", str(browser.make_url("").origin())
            assert "Emergency stop" in await (await browser.get(page)).text()
            for path, headers in [
                ("/estop", {}),
                ("/wrong/estop", {}),
                ("/é/estop", {}),
                (page + "estop", {"Origin": "http://localhost:1"}),
                (page + "estop", {"Origin": "null"}),
                (page + "estop", {"Host": "other.test", "Origin": "http://other.test"}),
            ]:
                assert (await browser.post(path, headers=headers)).status == 403
            assert (await browser.get(page + "estop")).status == 403
            assert "No daemon" in await (await browser.post(page + "estop", headers={"Origin": own})).text()
            for body in ("", "[]", '{"box": 3}', '{"box": ["a"]}'):
                assert "Send" in await (await browser.post(page + "track", data=body)).text()

    asyncio.run(visit())


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
@with_station
def test_an_operator_chooses_a_target_and_stops_the_robot(station):
    from playwright.sync_api import expect, sync_playwright

    path = station.folder / "still.csv"
    path.write_text("time,x,y,z\n0,5,0.6,0.5\n1,5,0.6,0.5\n")
    station.simulate("pantilt", "--scenario=follow-rough", "--target=ball", "--target-path", path)
    station.run("--arm", "--set=gaze.law=pid", "--set=devices.camera.stale_after_ms=2000")
    station.client.look(5, 0.6, 0.5)
    station.until(lambda s: s["parts"]["gaze"]["phase"] == "tracking" and s["camera"]["rate_hz"] > 5, 90)
    assert "outside the picture" in station.gazed("track", "--box", 900, 0, 40, 40, expect=2).stderr
    station.gazed("track", "--color", "red", "--wait")
    assert station.client.status()["camera"]["latency_ms"] == pytest.approx(100, abs=15)

    view = station.spawn("view", "--json", stdout=subprocess.PIPE)
    with sync_playwright() as playwright, view.stdout:
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS
        ).new_page()
        errors = []
        page.on("pageerror", errors.append)
        page.goto(json.loads(view.stdout.readline())["url"])
        expect.set_options(timeout=30_000)
        expect(page.locator("#state")).to_have_text("armed")
        expect(page.locator("#picture")).not_to_have_class("stale")
        page.screenshot(path=station.folder / "page.png")
        place = page.locator("#picture").bounding_box()
        u, v = place["x"] + place["width"] / 2, place["y"] + place["height"] / 2

        def acts(name, action):
            before = station.client.status()["goals"][-1]["id"]
            action()
            goal = eventually(lambda: (goal := station.client.status()["goals"][-1])["id"] > before and goal)
            assert goal["name"] == name

        acts("track", lambda: page.mouse.click(u, v))
        page.mouse.move(u - 25, v - 25)
        page.mouse.down()
        page.mouse.move(u + 25, v + 25)
        acts("track", page.mouse.up)
        acts("turn", page.locator("#hold").click)
        page.locator("#estop").click()
        expect(page.locator("#trouble")).to_contain_text("reset")
        assert station.client.status()["faults"][0]["cause"] == "estop" and not errors
