import re

import pytest
from playwright.sync_api import expect

JSON = {"accept": "application/json"}
CONFIG = "# Mine\n[reflection]\nhour = 3  # early\nscoring = { app = true, telegram = true }\n"


@pytest.fixture
def config(tmp_path):
    (tmp_path / "config.toml").write_text(CONFIG)
    return tmp_path / "config.toml"


@pytest.fixture
def world(make_world, config):
    return make_world(path=config, nights=True)


def form(site):
    """What a browser would send if nothing were touched."""
    shown = re.findall(r'name="was_(\w+)" value="(\w*)"', site.get("/settings").text)
    return {f"was_{k}": v for k, v in shown} | {k: v for k, v in shown if v}


def test_only_what_was_touched_is_saved_over_a_hand_edit(world, site, config):
    fields = form(site)
    edited = CONFIG.replace("= 3", "= 9").replace("app = true", "app = false")
    config.write_text(edited)
    assert "edited since Ghost read it" in site.get("/settings").text
    del fields["telegram"]
    assert site.post("/settings", data=fields).headers["location"] == "/settings"
    assert config.read_text() == edited.replace("telegram = true", "telegram = false")
    assert world.ghost.config.reflection.hour == 9
    site.post("/settings", data=form(site) | {"app": "on", "telegram": "on", "hour": "0"})
    assert config.read_text() == CONFIG.replace("= 3", "= 0")


@pytest.mark.parametrize("bad", [{"hour": "24"}, {"hour": ""}, {"hour": "²"}, {"quiet_hours": "5"}])
def test_a_bad_value_is_refused(site, config, bad):
    answer = site.post("/settings", data=form(site) | bad, headers=JSON)
    assert answer.status_code == 400 and "must be" in answer.json()["error"]
    assert config.read_text() == CONFIG


def test_a_broken_file_is_named_before_and_at_saving(site, config):
    config.write_text(CONFIG + "<oops>\n")
    assert "not valid TOML" in site.get("/settings").text
    answer = site.post("/settings", data=form(site) | {"hour": "4"}, headers=JSON)
    assert "line 5" in answer.json()["error"] and config.read_text() == CONFIG + "<oops>\n"


def test_settings_in_chromium(world, page, config):
    world.tick()
    page.goto("/settings")
    page.get_by_label("Nightly hour").select_option("22:00")
    page.get_by_label("Quiet window").select_option("1 hour")
    page.get_by_role("switch", name="On Telegram").press("Space")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#toasts")).to_contain_text("Saved")
    wanted = CONFIG.replace("= 3", "= 22").replace("telegram = true", "telegram = false")
    assert config.read_text() == wanted + "quiet_hours = 1\n"
    expect(page.get_by_role("switch", name="On Telegram")).not_to_be_checked()
    page.get_by_role("link", name="Schedule").click()
    expect(page.get_by_role("region", name="nightly-review")).to_contain_text("At 22:00 every day")
    for crontab, said in (
        ("return {", "The crontab has an error"),
        ("return {}", "the hour and the quiet window have no effect"),
        (
            'return {{ cron = "0 5 * * *", run = "nightly-review", when = "review" }}',
            "the hour has no effect",
        ),
    ):
        world.write("agents/crontab.lua", crontab)
        page.goto("/settings")
        page.get_by_role("button", name="Save").click()
        expect(page.locator("#toasts")).to_contain_text(said)
