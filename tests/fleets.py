"""Fleets that several test modules use."""

import csv

from drivenorm.pipeline.signals import TIME
from drivenorm.table_writer import write_table
from drives import simulated

STYLES = ("mild", "moderate", "aggressive")
FIRST_DAY_S, DAY_S = 1_709_280_000, 86_400


def dated(rows, day=0):
    rows = rows.round(2)
    rows[:, TIME] = (rows[:, TIME] + FIRST_DAY_S + day * DAY_S).round(1)
    return rows


def write_trip(path, style="moderate", road="city", minutes=5, seed=0, day=0, vehicle="saloon"):
    write_table(path, [dated(simulated(style, road, minutes, seed, vehicle), day)])
    return path


def write_manifest(path, rows, header=("file", "driver")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def contents(output):
    return {path.name: path.read_bytes() for path in output.iterdir() if path.is_file()}
