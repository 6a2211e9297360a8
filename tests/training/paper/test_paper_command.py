import re

import numpy as np
import pytest

from drivenorm_training.paper.tables import style_measures

METHODS = ["raw", "drivenorm gAE", "model-based", "published gAE", "CNN", "VAE", "GAN"]


def table(page, title):
    section = page.partition(f"## {title}")[2].split("\n\n")[1]
    header, _, *rows = (line[2:-2].split(" | ") for line in section.splitlines())
    return header, rows


def test_one_page_holds_every_table_and_figure(cli, tmp_path):
    outcome = cli("paper", "--quick", "-o", tmp_path)
    page = (tmp_path / "tables.md").read_text()
    assert (outcome.status, outcome.out) == (0, page)
    assert all(title.endswith("(simulated)") for title in re.findall("^#.*", page, re.MULTILINE))
    assert "barely trained" in page
    assert set(re.findall(r"\]\((.*)\)", page)) == {path.name for path in tmp_path.glob("*.png")}
    assert [row[0] for row in table(page, "Table 1")[1]] == ["2", "4", "6"]
    for title in ("Table 3", "Table 4", "Table 5"):
        assert [row[0] for row in table(page, title)[1]] == METHODS

    header, rows = table(page, "Table 2")
    aggin = np.array([row[1:] for row in rows], float)
    assert (header[1:], len(aggin)) == (METHODS, 18)
    variations = [float(row[1]) for row in table(page, "Table 3")[1]]
    assert variations == pytest.approx(aggin.std(axis=0, ddof=1) / aggin.mean(axis=0), abs=0.01)


def test_a_file_in_place_of_the_folder_is_refused_and_kept(cli, tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("mine")
    outcome = cli("paper", "-o", path)
    assert outcome.status != 0
    assert f"{path}: is a file" in outcome.err
    assert path.read_text() == "mine"


def test_style_measures_are_means_over_the_styles():
    styles = ["mild"] * 2 + ["moderate"] * 2 + ["aggressive"] * 2
    one_moderate_seems_mild = np.array([10, 11, 12, 50, 200, 210.0])
    precision, recall, f1 = style_measures(one_moderate_seems_mild, styles)
    assert precision == pytest.approx((2 / 3 + 1 + 1) / 3)
    assert recall == pytest.approx((1 + 1 / 2 + 1) / 3)
    assert f1 == pytest.approx((4 / 5 + 2 / 3 + 1) / 3)
