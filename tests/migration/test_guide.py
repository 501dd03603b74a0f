"""Run the commands of the migration guide, and open the page that they make."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.migration.commands import sparkforge
from tests.migration.support import EXAMPLE, RECORDINGS, SPARKFORGE_SRC
from tests.support.requirements import require

GUIDE = Path(__file__).parents[2] / "docs" / "migration.md"


def commands():
    blocks = re.findall(r"(?s)```sh\n(.*?)```", GUIDE.read_text(encoding="utf-8"))
    return [line for block in blocks for line in block.splitlines()]


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """The folder afterwards, and what each subcommand printed, in order."""
    folder = shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("guide") / "example")
    legacy = ["--legacy", SPARKFORGE_SRC] if SPARKFORGE_SRC else ["--replay", str(RECORDINGS)]
    printed, run_id = {}, ""
    for line in commands():
        filled = line.replace("--legacy $SPARKFORGE_SRC", shlex.join(legacy))
        _, *arguments = shlex.split(filled.replace("$RUN_ID", run_id), comments=True)
        done = sparkforge(*arguments, cwd=folder)
        assert done.returncode == line.endswith("# exits 1"), (line, done.stdout, done.stderr)
        printed.setdefault(arguments[0], []).append(done.stdout)
        if arguments[0] == "history":
            run_id = re.search(r"[0-9a-f-]{32,36}", done.stdout)[0]
    return folder, printed


def test_the_commands_print_what_the_guide_says(followed):
    _, printed = followed
    assert "1 ready, 0 blocked, 0 unreadable" in printed["scan"][0]
    (quoted,) = re.findall(r"(?s)```text\n(.*?)```", GUIDE.read_text(encoding="utf-8"))
    assert set(quoted.splitlines()) <= set(printed["parity"][0].splitlines())
    assert "1 accepted, 1 helper" in printed["parity"][1]
    assert "RESTORE TABLE `shop`.`clean_orders` TO VERSION AS OF 0;" in printed["undo"][0]


def test_the_rollback_leaves_the_first_runs_state(followed):
    folder, _ = followed
    tables = json.loads(sparkforge("status", "--json", cwd=folder).stdout)["tables"]
    assert [(each["table"], each["watermark"]) for each in tables] == [
        ("shop.clean_orders", "2026-03-03"),
        ("shop.daily_revenue", None),
    ]
    assert not list((folder / "warehouse").glob("parity_*"))


def test_a_browser_shows_the_sign_off_page(followed, tmp_path):
    require(browser := shutil.which("chromium"), "Chromium is not installed")
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    page = (followed[0] / "signoff.html").as_uri()
    command = [browser, *flags, f"--user-data-dir={tmp_path}", page]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=60).stdout
    assert shown.count("<svg") == 2
    assert not re.search(r"<(script|img|link|iframe)\b", shown)
    for words in (
        "Passed",
        "loaded_at",
        "SparkForge 2.9.4",
        "SHA-256",
        "Not checked",
        "undo RUN_ID",
    ):
        assert words in shown
