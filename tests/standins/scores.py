"""Holding a trip's scores, as JSON has them, against a replay's."""

import pytest

_FIGURES = (
    *("aggin", "aggin_low", "aggin_high"),
    *("relative_aggin", "relative_low", "relative_high", "percentile"),
)


def scores(fields):
    return fields["grade"], fields["style"], {name: fields[name] for name in _FIGURES}


def like_scores(result, rel=1e-5):
    grade, style, figures = scores(result.to_dict())
    assert grade
    return grade, style, pytest.approx(figures, rel=rel)
