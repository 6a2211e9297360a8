import numpy as np
import pytest

from drivenorm.api import load_model
from drivenorm_fleet.cycles.methods import METHODS

QUICK = ("--method", "s0-vrange", "--walks", 5)


def test_a_written_cycle_assesses_as_it_was_reported(cli, bus_paths, tmp_path):
    output = tmp_path / "depot.csv"
    (built,) = cli("cycle", "build", *bus_paths, *QUICK, "-o", output, "--json").json
    (assessed,) = cli("cycle", "assess", output, *bus_paths, "--json").json
    assert assessed["criteria"] == built["criteria"]
    assert output.read_text().startswith("time_s,speed_kmh\n0,0\n1,")
    assert (tmp_path / "depot.png").read_bytes().startswith(b"\x89PNG")
    assert "modelled_fuel_l_per_100km" in cli("cycle", "assess", "ftp72", *bus_paths).out


def test_the_seed_alone_decides_the_default_cycle(cli, bus_paths, tmp_path):
    texts = []
    options = ("--seconds", 300, "--no-figure", "-o", tmp_path / "a.csv")
    for seed in (1, 1, 2):
        cli("cycle", "build", *bus_paths, "--seed", seed, *options)
        texts.append((tmp_path / "a.csv").read_text())
    assert texts[0] == texts[1] != texts[2]


def test_data_in_a_folder_is_never_overwritten(cli, tmp_path):
    log = tmp_path / "monday.csv"
    log.write_text("time_s,speed_kmh\n0,1\n")
    outcome = cli("cycle", "build", tmp_path, "-o", log)
    assert (outcome.status, log.read_text()) == (1, "time_s,speed_kmh\n0,1\n")
    assert "among the inputs" in outcome.err


def test_compare_ranks_every_method_and_runs_both_studies(cli, bus_paths):
    options = ("--seconds", 300, "--walks", 10, "--seeds", 2)
    rows = cli("cycle", "compare", *bus_paths, *options, "--json").json
    methods, walks, clusters = (
        [row for row in rows if row["study"] == study] for study in ("methods", "walks", "clusters")
    )
    assert sorted(row["method"] for row in methods) == sorted(METHODS)
    assert (methods[0]["method"], methods[0]["rank"]) == ("anneal", 1)
    assert all(row["figures"]["mean_rd_pct"]["sd"] > 0 for row in methods)
    assert walks[-1]["figures"]["mean_rd_pct"]["mean"] < walks[0]["figures"]["mean_rd_pct"]["mean"]
    assert [row["cluster_count"] for row in clusters] == list(range(2, 11))
    assert all(0 < row["silhouette"] < 1 for row in clusters)


def test_compare_prints_tables_and_judges_on_other_data(cli, bus_paths):
    options = ("--seconds", 300, "--walks", 2, "--seeds", 1, "--method", "s0-pca-kmeans")
    text = cli("cycle", "compare", *bus_paths[:3], "--judge-on", bus_paths[3], *options).out
    assert all(word in text for word in (*METHODS, "walks", "silhouette"))
    anneal = next(line.split() for line in text.splitlines() if line.startswith("anneal"))
    assert float(anneal[3]) > 5  # the buses that it was built on drive otherwise


def test_styles_keep_their_order_on_the_fleets_own_cycle(cli, quick_checkpoint, tmp_path):
    logs = [tmp_path / f"{style}.log" for style in ("mild", "moderate", "aggressive")]
    cycle, bundle = tmp_path / "depot.csv", tmp_path / "depot.bundle"
    for command in (
        *(("simulate", "--style", log.stem, "--road", "city", "-o", log) for log in logs),
        (
            "cycle",
            "build",
            *logs,
            "--vehicle",
            "demo",
            "--seconds",
            900,
            "--no-figure",
            "-o",
            cycle,
        ),
        ("export", quick_checkpoint, "--cycle", cycle, "-o", bundle),
    ):
        outcome = cli(*command)
        assert outcome.status == 0, outcome.err

    written_kmh = np.loadtxt(cycle, delimiter=",", skiprows=1)[:, 1]
    assert load_model(bundle).cycle.speed_kmh == pytest.approx(written_kmh)
    results = cli("replay", *logs, "--vehicle", "demo", "--model", bundle, "--json").json
    assert all(result["model"].startswith("depot-") for result in results)
    mild, moderate, aggressive = (result["aggin"] for result in results)
    assert mild < moderate < aggressive
