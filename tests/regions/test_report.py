"""The report and the contact sheet, in a browser."""

from pathlib import Path

import nibabel
import numpy as np
import pytest

from imgclust.cli.segment import main
from imgclust.io import write_image
from tests.cli.segment.scenes import drawing, squares
from tests.io.makers import PATIENT, write_series


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def open_report(page, labels, *options, name="a.tif"):
    if not Path(name).exists():
        write_image(name, drawing(labels))
        write_image("map.tif", labels)
    assert main([name, "--labels", "map.nii" if name.endswith("nii") else "map.tif", "--report", *options]) == 0
    page.goto(next(Path().glob("*.report.html")).absolute().as_uri())
    page.wait_for_selector("#stage[data-slice]")


def on_screen(page, shape, y, x):
    box = page.locator("#stage").bounding_box()
    scale = min(box["width"] / shape[-1], box["height"] / shape[-2])
    across, down = (x + 0.5 - shape[-1] / 2) * scale, (y + 0.5 - shape[-2] / 2) * scale
    return box["x"] + box["width"] / 2 + across, box["y"] + box["height"] / 2 + down


def opacity(page, layer, point):
    return page.evaluate(
        """async ([layer, x, y]) => {
            await new Promise(requestAnimationFrame);
            const marks = document.querySelector(layer), box = marks.getBoundingClientRect();
            return marks.getContext("2d").getImageData(x - box.left, y - box.top, 1, 1).data[3];
        }""",
        [layer, *point],
    )


def labels_listed(page, which=""):
    return page.locator(f"tr[data-row]{which} td:first-child").all_inner_texts()


def test_a_region_and_its_row_show_each_other(page):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    open_report(page, squares(), "--spacing", "0.5um")
    ring, block, hole = (on_screen(page, (64, 96), *point) for point in [(23, 33), (35, 75), (31, 41)])
    page.mouse.move(*block)
    assert labels_listed(page, ".lit") == ["300"]
    assert page.inner_text("#tip") == "region 300: 150 µm², mean 200"
    page.mouse.move(*hole)
    assert labels_listed(page, ".lit") == []
    page.hover("tr[data-row='2'] td")
    assert opacity(page, "#lit", ring) > opacity(page, "#lit", block) == opacity(page, "#marks", block) == 0
    page.check("[value=fill]")
    assert opacity(page, "#marks", block) > opacity(page, "#marks", hole) == 0
    assert [url for url in asked if not url.startswith(("blob:", page.url))] == []


def test_the_table_sorts_and_the_histograms_count(page):
    open_report(page, squares())
    for expected in (["300", "7", "1", "2"], ["2", "1", "7", "300"]):
        page.click("th:has-text('diameter')")
        assert labels_listed(page) == expected
    page.locator("#histograms select").first.select_option("pixels")
    titles = page.locator(".bars").first.locator("div").evaluate_all("bars => bars.map(bar => bar.title)")
    assert titles[0].startswith("16 to") and titles[-1].endswith("to 600: 1")
    assert sum(int(title.split(": ")[1]) for title in titles) == 4
    assert "D10 7.222, D50 19.54, D90 27.01 px" in page.inner_text("#summary")


def test_zooming_keeps_the_point_under_the_pointer_and_a_click_holds_a_region(page):
    open_report(page, squares())
    speck = on_screen(page, (64, 96), 31.5, 9.5)
    page.mouse.move(*speck)
    page.mouse.wheel(0, -600)
    page.wait_for_timeout(200)
    page.mouse.click(speck[0] + 20, speck[1])  # beyond its edge before the zoom
    page.hover("h1")
    assert labels_listed(page, ".lit") == ["2"]


def test_a_volume_has_a_slider_and_sides_and_a_row_leads_to_its_slice(page):
    labels = np.zeros((30, 40, 40), np.uint8)
    labels[3:9, 10:30, 2:15], labels[21, 5:9, 30:34] = 1, 2  # stored with the patient's left first
    for name, pixels in ("v.nii", drawing(labels)), ("map.nii", labels):
        nibabel.Nifti1Image(pixels.T, np.diag([2.0, 2, 2, 1])).to_filename(name)
    open_report(page, labels, name="v.nii")
    assert page.locator(".side").all_inner_texts() == ["A", "P", "R", "L"]
    page.mouse.move(*on_screen(page, labels.shape, 20, 32))
    assert page.inner_text("#tip").startswith("region 1: 12.48 mL")
    page.hover("tr[data-row='1'] td")
    page.wait_for_selector("#stage[data-slice='21']")
    page.fill("#slice", "12")
    page.wait_for_selector("#stage[data-slice='12']")
    assert page.inner_text("#depth") == "z 12"


def test_fifty_thousand_regions_put_only_a_screenful_in_the_document(page):
    labels = np.kron(np.arange(1, 50_001, dtype=np.uint16).reshape(200, 250), np.ones((2, 2), np.uint16))
    open_report(page, labels)
    page.mouse.move(*on_screen(page, labels.shape, 390, 250))
    (label,) = labels_listed(page, ".lit")
    assert label in map(str, labels[388:393, 248:253].ravel())
    row, room = page.locator("tr.lit").bounding_box(), page.locator("#list").bounding_box()
    assert room["y"] < row["y"] < room["y"] + room["height"]
    assert page.locator("tr").count() < 50


def test_no_regions(page):
    open_report(page, 0 * squares())
    assert page.inner_text("#summary") == "0 regions"


def test_a_contact_sheet_leads_to_each_page_and_names_stay_text(page):
    names = ["<img src=x onerror=fail()> #1 %20 é", "javascript:fail()&amp;<!--<script>"]
    for folder in "in", "maps":
        Path(folder).mkdir()
        for name in names:
            write_image(f"{folder}/{name}.png", squares())
    assert main(["in", "--labels", "maps", "--report", "-o", "out"]) == 0
    for place, name in enumerate(names):
        page.goto(Path("out/report.html").absolute().as_uri())
        assert page.locator("a b").all_inner_texts() == names
        page.wait_for_function("[...document.images].every(image => image.naturalWidth === 96)")
        page.locator("a").nth(place).click()
        page.wait_for_selector("#stage[data-slice]")
        assert page.inner_text("h1") == name


def test_no_tag_about_the_patient_enters_it():
    labels = np.stack([squares()] * 3)
    write_series(Path("ct"), labels, StudyDescription=PATIENT)
    write_image("map.tif", labels)
    assert main(["ct", "--labels", "map.tif", "--report", "-o", "out"]) == 0
    assert PATIENT.split("^")[0] not in Path("out/ct.report.html").read_text()
