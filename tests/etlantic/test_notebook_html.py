import shutil
import subprocess
from html.parser import HTMLParser

import pytest

from etlantic import Extract, Load, Pipeline, PipelineRunResult, RunRequest, RunSelection
from tests.etlantic.authoring.shop import NormalizeCustomers, RawCustomer, profile_for
from tests.support.requirements import require

ODD = '<img src=x onerror="document.title=1">'


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def views():
    raw = Extract[RawCustomer](asset="raw")
    step = NormalizeCustomers.step(customers=raw, minimum_age=0)
    members = {"raw": raw, ODD: step, "out": Load(input=step.result, asset="customers")}
    pipeline, profile = type("Odd", (Pipeline,), members), profile_for()
    plan = pipeline.plan(profile, RunRequest(selection=RunSelection.until(ODD)))
    return plan, plan.explain(), PipelineRunResult.from_json(pipeline.run(profile).to_json())


def test_each_view_draws_the_members_and_keeps_names_as_text(views):
    for view in views:
        page = Page(view._repr_html_())
        assert (page.tags.count("rect"), page.tags.count("path")) == (3, 4)
        assert ODD in page.text and "img" not in page.tags


def test_the_views_say_what_happens(views):
    _, explanation, result = (Page(view._repr_html_()).text for view in views)
    assert "skipped" in explanation and "rule age >= 0" in explanation
    assert "2 of 3 valid" in result and "name is not null: 1" in result


def test_a_browser_shows_them_without_loading_or_running_anything(views, tmp_path):
    require(browser := shutil.which("chromium"), "Chromium is not installed")
    path = tmp_path / "views.html"
    path.write_text("<meta charset=utf-8>" + "".join(view._repr_html_() for view in views))
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    command = [browser, *flags, f"--user-data-dir={tmp_path / 'browser'}", path.as_uri()]
    shown = Page(subprocess.run(command, capture_output=True, text=True, timeout=60).stdout)
    assert shown.tags.count("svg") == 3
    assert not {"img", "script", "link"} & set(shown.tags)
