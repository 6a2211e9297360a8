"""Check the fuel model against a Camry on a dynamometer, and against NREL's FASTSim.

pip install -e ".[fastsim]"
python benchmarks/fuel.py
"""

import fastsim
import numpy as np

from drivenorm.cli.console import print_table
from drivenorm.model.cycle import built_in_cycle
from drivenorm.pipeline.fuel import (
    PETROL_J_PER_L,
    driven_cycle,
    modelled_index,
    modelled_litres,
    relative_aggin_at,
)
from drivenorm_dbc.units import KMH_PER_MPS
from measuring import DATA

CAMRY = DATA / "speeds/camry-dyno"
CAMRY_RUNS = {
    "61811011": "UDDS twice",
    "61811012": "UDDS",
    "61811013": "HWFET twice",
    "61811014": "US06 twice",
}
FASTSIM_CAR = "2012_Ford_Fusion.yaml"


def fastsim_l_per_100km(speed_mps: np.ndarray) -> float:
    trace = {
        "time_seconds": np.arange(len(speed_mps), dtype=float).tolist(),
        "speed_meters_per_second": speed_mps.tolist(),
    }
    # Where its engine cannot keep up for a moment, it goes on and we count its own distance.
    settings = fastsim.SimParams.default().to_dict() | {"trace_miss_opts": "Allow"}
    drive = fastsim.SimDrive(
        fastsim.Vehicle.from_resource(FASTSIM_CAR),
        fastsim.Cycle.from_dict(trace),
        fastsim.SimParams.from_dict(settings),
    )
    drive.run()
    car = drive.to_dict()["veh"]
    litres = car["pt_type"]["Conv"]["fc"]["state"]["energy_fuel_joules"] / PETROL_J_PER_L
    return 1e5 * litres / car["state"]["dist_meters"]


def compare_consumption() -> None:
    rows = []
    for number, name in CAMRY_RUNS.items():
        _, kmh, lph = np.loadtxt(CAMRY / f"{number}.csv.gz", delimiter=",", skiprows=1).T
        modelled, measured = modelled_litres(kmh / KMH_PER_MPS), (lph[1:] + lph[:-1]) / 7200
        hundreds_km = kmh.sum() / 3600 / 100
        figures = (
            modelled.sum() / hundreds_km,
            fastsim_l_per_100km(kmh / KMH_PER_MPS),
            measured.sum() / hundreds_km,
            np.corrcoef(modelled, measured)[0, 1],
        )
        rows.append([name, *(f"{figure:.2f}" for figure in figures)])
    print_table(["L/100 km", "our model", "FASTSim", "Camry, measured", "r each second"], rows)


def compare_index() -> None:
    cycle = built_in_cycle()
    exact = fastsim_l_per_100km(cycle.speed_kmh / KMH_PER_MPS)
    rows = []
    for hardness in (0.6, 0.8, 1.0, 1.5, 2.0, 2.5):
        speed_mps, step_s = driven_cycle(cycle, hardness)
        time_s = np.append(0, step_s.cumsum())
        theirs = fastsim_l_per_100km(np.interp(np.arange(time_s[-1]), time_s, speed_mps)) / exact
        relative = relative_aggin_at(cycle, hardness)
        ours = modelled_index(cycle, relative)
        rows.append([f"{hardness}x", f"{relative:.2f}", f"{ours:.3f}", f"{theirs:.3f}"])
    print_table(["hardness", "relative AggIn", "our index", "FASTSim"], rows)


if __name__ == "__main__":
    compare_consumption()
    print()
    compare_index()
