import re


def test_the_report_puts_the_gae_beside_the_simpler_scores(cli, shared, quick_bundle, tmp_path):
    colt = shared / "data/drives/colt"
    outcome = cli("evaluate", colt, "--minutes", 5, "--other-seeds", quick_bundle, "-o", tmp_path)
    text = (tmp_path / "quality.md").read_text()
    assert (outcome.status, outcome.out) == (0, text)
    section = text.partition("## colt")[2].partition("## simulated")[0]
    iccs = {name: float(icc) for name, icc in re.findall(r"\| (.+?) \| (-?[\d.]+) \|", section)}
    assert len(iccs) == 7
    assert "4 driver(s), 16 drives" in section
    assert text.index("## colt") < text.index("## simulated")
    better = re.search(r"A higher ICC than the gAE's: (.*)\.", section)[1]
    for name in iccs.keys() - {"gAE AggIn", "gAE relative AggIn"}:
        assert (name in better) == (iccs[name] > iccs["gAE AggIn"])
    assert all((tmp_path / name).stat().st_size for name in re.findall(r"\((\S+\.png)\)", text))


def test_one_drive_is_refused(cli, tmp_path):
    cli("simulate", "--minutes", 5, "-o", tmp_path / "root/only/drive.csv")
    outcome = cli("evaluate", tmp_path / "root", "--minutes", 5, "-o", tmp_path / "out")
    assert outcome.status == 1
    assert "a driver with two drives" in outcome.err
