import subprocess
import sys


def test_the_demo_ends_by_naming_its_report(cli, tmp_path):
    outcome = cli("demo", "-o", tmp_path, "--json")
    mild, aggressive = outcome.json
    assert mild["raw_aggin"] > aggressive["raw_aggin"]
    assert mild["aggin"] < aggressive["aggin"]
    assert (mild["style"], aggressive["style"]) == ("mild", "aggressive")
    assert outcome.err.splitlines()[-1] == f"The report is {tmp_path / 'report.html'}"
    assert "aggressive driver in a jam" in (tmp_path / "report.html").read_text()


def test_in_the_base_install_the_report_is_skipped_with_a_hint(tmp_path):
    extras = ["dask", "jinja2", "matplotlib", "plotly", "pyarrow", "scipy", "sklearn", "torch"]
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({extras}));"
        "from drivenorm.cli.main import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", code, "demo", "-o", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "mild driver on hills" in done.stdout
    assert "skipped the report, which needs the `fleet` extra" in done.stderr
