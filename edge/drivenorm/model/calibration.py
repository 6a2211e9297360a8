"""The few numbers that training finds beside the network's weights."""

from typing import Annotated

import msgspec

from drivenorm.pipeline.tally import BAND_COUNT

_Positive = Annotated[float, msgspec.Meta(gt=0, le=1e6)]


class Calibration(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    # The population's mean nTP² in each speed band, up to a common factor.
    typical_levels: Annotated[
        tuple[_Positive, ...], msgspec.Meta(min_length=BAND_COUNT, max_length=BAND_COUNT)
    ]
    prior_weight: _Positive  # how much evidence a band needs to count half for itself
    effort_scale: _Positive  # makes exact tracking of the bundle's cycle come out as 1
    interval_scale: _Positive  # makes the 90% interval hold 90% of the time
    typical_novelty: _Positive  # the decoder's error on familiar driving
