from imgclust.io.table import path_cell
from imgclust.regions.report import write_contact_sheet


def test_a_link_keeps_the_bytes_of_a_name_that_is_not_utf8(tmp_path):
    name = b"caf\xe9".decode(errors="surrogateescape")
    write_contact_sheet(sheet := tmp_path / "report.html", [{"name": path_cell(name), "count": 1, "area_fraction": 0}])
    assert 'href="./caf%E9.report.html"' in sheet.read_text("utf-8")
