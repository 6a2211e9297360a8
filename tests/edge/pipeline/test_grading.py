import numpy as np
import pytest

from drivenorm import load_model, score_path
from drivenorm.pipeline.grading import grade_of, percentile_of, style_of
from drivenorm.pipeline.signals import PEDAL, SPEED
from drives import later, scored, scripted, simulated


@pytest.mark.parametrize(
    ("percentile", "grade", "style"),
    [
        (0, "A", "mild"),
        (9.9, "A", "mild"),
        (10, "B", "moderate"),
        (30, "C", "moderate"),
        (69.9, "C", "moderate"),
        (70, "D", "moderate"),
        (90, "E", "aggressive"),
        (100, "E", "aggressive"),
    ],
)
def test_the_cuts(percentile, grade, style):
    assert (grade_of(percentile), style_of(grade)) == (grade, style)


def test_the_percentile_is_the_share_who_are_calmer():
    population = load_model().calibration.population
    for motion in np.linspace(-1, 1, 41):
        calmer = 100 * np.mean(np.less(population, motion))
        assert percentile_of(motion, population) == pytest.approx(calmer, abs=100 / len(population))


@pytest.mark.parametrize("factor", [0.6, 1.5, np.nan, 0])
def test_the_same_motion_has_the_same_grade_with_any_pedal_or_none(factor):
    ticks = simulated()
    expected = scored(ticks)
    ticks[:, PEDAL] *= factor
    result = scored(ticks)
    assert (result.aggin is None) == (not factor > 0)
    for field in ("relative_aggin", "relative_low", "percentile", "grade", "style", "situations"):
        assert getattr(result, field) == getattr(expected, field)


def test_the_reference_cycle_moves_the_indices_but_not_the_grade(cli, quick_checkpoint, tmp_path):
    results = []
    for cycle in ("ftp72", "us06"):
        assert cli("export", quick_checkpoint, "--cycle", cycle, "-o", tmp_path / cycle).status == 0
        results.append(scored(simulated(), model=tmp_path / cycle))
    ftp72, us06 = results
    assert us06.relative_aggin < 0.8 * ftp72.relative_aggin
    assert 0 < ftp72.percentile < 100
    assert (us06.percentile, us06.grade) == (ftp72.percentile, ftp72.grade)


def test_a_speed_only_table_is_graded(shared):
    result = score_path(shared / "data/speeds/michigan-cars/car004")
    assert result.relative_low < result.relative_aggin < result.relative_high
    assert result.grade == grade_of(result.percentile)
    assert "no pedal values" in result.reason
    assert (result.aggin, result.raw_aggin, result.habits.coast_share) == (None, None, None)


@pytest.mark.parametrize("speeds_kmh", [(0, 12, 20, 5), (95, 115, 120, 100)])
def test_one_kind_of_road_gets_a_grade_whose_interval_stays_wider(speeds_kmh):
    def width(drive):
        result = scored(np.vstack([later(drive, 3000 * n) for n in range(20)]))
        return np.log(result.relative_high / result.relative_low)

    one_kind = scripted(np.arange(0, 1200, 8), np.resize(speeds_kmh, 150))
    assert width(one_kind) > 2 * width(simulated(road="suburb", minutes=20))


def laps(seconds_to_50_kmh):
    times_s = np.cumsum([0, *(part for each in seconds_to_50_kmh for part in (10, each, 20, 15))])
    return scripted(times_s, [0, *[0, 50, 50, 0] * len(seconds_to_50_kmh)])


def test_the_most_telling_acceleration_is_the_odd_one_out():
    result = scored(laps([12, 12, 12, 5, 12, 12, 12, 12]))
    first = result.accelerations[0]
    assert len(result.accelerations) == 5
    assert first.time_s == pytest.approx(3 * 57 + 10, abs=1.5)
    assert (first.from_kmh, first.to_kmh) == pytest.approx((0, 50), abs=1)
    assert (first.situation, first.peak_mps2) == ("pulling away", pytest.approx(2.7, abs=0.1))
    assert 1 < first.usual_peak_mps2 < 2.2
    assert first.duration_s < first.usual_duration_s < 20


def test_situations_say_where_a_driver_differs():
    overtakings = scripted(np.arange(0, 200, 4), np.resize([95, 95, 95, 115, 115, 105], 50))
    result = scored(np.vstack([laps([25] * 6), later(overtakings, 1000)]))
    pulling_away, motorway = result.situations
    assert (pulling_away.name, pulling_away.count) == ("pulling away", 6)
    assert pulling_away.against_usual_high < 1 < motorway.against_usual_low
    assert pulling_away.peak_mps2 < pulling_away.usual_peak_mps2
    assert motorway.name == "motorway"


@pytest.mark.parametrize(
    ("column", "factor", "field", "warning"),
    [
        (SPEED, 3.6, "relative_aggin", "Left out 1 trip(s). The"),
        (PEDAL, 100, "aggin", "Left out the pedal of 1 trip(s). The pedal"),
    ],
)
def test_a_trip_with_a_wrong_signal_stays_out_of_the_total(column, factor, field, warning):
    sound, wrong = simulated(), later(simulated("aggressive", "suburb"), 1000)
    wrong[:, column] *= factor
    both = scored(np.vstack([sound, wrong]))
    assert getattr(both, field) == pytest.approx(getattr(scored(sound), field))
    assert both.warnings[0].startswith(warning)


def test_a_stuck_pedal_is_named(shared):
    result = score_path(shared / "formats/reported/stuck-pedal-a.csv")
    assert (result.aggin, result.raw_aggin) == (None, None)
    assert "never moves" in result.reason
