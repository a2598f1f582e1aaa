"""MLflow's pages in a real browser. SVMLAB_SCREENSHOTS names a folder for pictures of them."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest

from svmlab.pipeline import train
from tests.support import COMMAND, free_port, runs_of, server

pytestmark = pytest.mark.browser
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


def test_runs_show_and_compare_in_mlflows_ui(svmlab, store):
    from playwright.sync_api import expect, sync_playwright

    svmlab("train -m data=wine C=0.1,10 kernel.gamma=0.01,0.1")
    children = [run.info.run_id for run in runs_of(store, "tags.svmlab.kind = 'train'")]
    single, port, pictures = train(), free_port(), Path(os.environ.get("SVMLAB_SCREENSHOTS", "."))
    expect.set_options(timeout=30_000)
    with (
        server([*COMMAND, "ui", "--port", port], port, stdout=subprocess.PIPE) as ui,
        sync_playwright() as driver,
    ):
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page, site = (
            browser.new_page(viewport={"width": 1500, "height": 950}),
            f"http://127.0.0.1:{port}/",
        )
        page.route(lambda url: not url.startswith(site), lambda route: route.abort())

        def shows(url, name, *texts):
            page.goto(url)
            for text in texts:
                expect(page.get_by_text(text).first).to_be_visible()
            page.screenshot(path=pictures / f"{name}.png")

        shows(ui.stdout.readline().split()[1], "table", "digits rbf ovo", "sweep C x kernel.gamma")
        shows(single.link.replace(":5000", f":{port}"), "run", "test_accuracy", "Finished")
        run_page = f"{site}#/experiments/1/runs/{single.run_id}"
        shows(f"{run_page}/artifacts/plots/decision_regions.png", "plot", "confusion_matrix.png")
        assert page.wait_for_function(
            "[...document.images].some(image => image.naturalWidth == 800)"
        )

        query = f"runs={quote(json.dumps(children))}&experiments={quote(json.dumps(['1']))}"
        shows(
            f"{site}#/compare-runs?{query}", "compare", "Comparing 4 Runs", "C=10 kernel.gamma=0.1"
        )
        page.wait_for_selector(".parcoords .axis-title")
        page.screenshot(path=pictures / "parallel_coordinates.png")
        axes = page.evaluate("document.querySelector('.js-plotly-plot').data[0].dimensions")
        values = {axis["label"]: sorted(set(axis["values"])) for axis in axes}
        assert values["C"] == [0.1, 10]
        assert values["gamma"] == [0.01, 0.1]
