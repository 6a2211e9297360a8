"""Which logs a fleet has, and whose they are: from its folders or from a manifest."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from drivenorm.cli.console import printable
from drivenorm.sources.recording import _COMPANION_SUFFIXES, _natural_order
from drivenorm.store.reader import is_store
from drivenorm_dbc.errors import InputError, nearest_names
from drivenorm_dbc.plan import DecodePlan, compile_plan
from drivenorm_dbc.profile import load_profile
from drivenorm_fleet.scoring.cache import CACHE_FOLDER

MANIFEST_NAME = "manifest.csv"
MAX_MANIFEST_BYTES = 1 << 30

_COLUMNS = ("file", "driver", "vehicle", "profile", "group")


@dataclass(frozen=True, slots=True)
class Log:
    """A log, a table or a logger's store."""

    path: Path  # absolute, since a worker may have another working folder
    name: str  # as the user knows it
    group: str
    plan: DecodePlan | None


@dataclass(frozen=True, slots=True)
class Problem:
    file: str
    text: str
    is_left_out: bool = True  # as opposed to counted, with something to know


@dataclass(frozen=True, slots=True)
class Seat:
    """One driver in one vehicle model. Pedals differ, so AggIn never pools models."""

    driver: str
    vehicle: str = ""


@dataclass
class Roster:
    logs: dict[Seat, list[Log]] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    def add(
        self, seat: Seat, path: Path, name: str, plan: DecodePlan | None, group: str = ""
    ) -> None:
        """Add a file, or all that a folder holds."""
        found = [
            Log(
                each.absolute(),
                printable(Path(name, each.relative_to(path)).as_posix()),
                group,
                plan,
            )
            for each in _logs_under(path)
        ]
        if not found:
            self.problems.append(Problem(printable(name), "the folder holds no logs."))
        self.logs.setdefault(seat, []).extend(found)


def read_roster(root: Path, plan: DecodePlan | None, output: Path) -> Roster:
    """`root` is a manifest, a folder with a manifest, or a folder with one folder per driver."""
    manifest = root / MANIFEST_NAME if root.is_dir() else root
    if not root.exists():
        raise InputError(f"{root}: no such folder or manifest.")
    if manifest.is_file():
        return _from_manifest(manifest, plan)
    roster = Roster()
    for path in sorted(root.glob("[!.]*")):
        if path.is_dir() and path.resolve() != output.resolve() and not _is_output(path):
            roster.add(Seat(printable(path.name)), path, path.name, plan)
    if not _is_output(root):
        loose = (printable(path.name) for path in data_files(root) if path.parent == root)
        roster.problems += [Problem(name, "it is in no driver's folder.") for name in loose]
    if not roster.logs:
        raise InputError(
            f"{root}: holds no folders. Put each driver's logs in {root / 'DRIVER'}, "
            f"or list them in {manifest} with the columns file and driver."
        )
    return roster


def data_files(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.rglob("*"), key=_natural_order)
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and path.suffix.lower() not in _COMPANION_SUFFIXES
        and path.is_file()
    ]


def _logs_under(path: Path) -> list[Path]:
    if not path.is_dir() or is_store(path):
        return [path]
    # A store is one log, whatever files it has.
    owners = (
        next((path / up for up in file.relative_to(path).parents if is_store(path / up)), file)
        for file in data_files(path)
    )
    return list(dict.fromkeys(owners))


def _is_output(folder: Path) -> bool:
    return (folder / CACHE_FOLDER).is_dir()


def _from_manifest(path: Path, default_plan: DecodePlan | None) -> Roster:
    @cache
    def plan_of(profile: str) -> DecodePlan:
        beside = path.parent / profile
        return compile_plan(load_profile(beside if beside.is_file() else profile))

    roster = Roster()
    try:
        for line, (file, driver, vehicle, profile, group) in _read_rows(path, roster.problems):
            try:
                if not (file and driver):
                    raise InputError(f"the {'driver' if file else 'file'} is empty. Fill it in.")
                plan = plan_of(profile) if profile else default_plan
            except InputError as error:
                raise InputError(f"line {line}: {error}") from None
            seat = Seat(printable(driver), printable(vehicle or profile.removesuffix(".toml")))
            file = file.replace("\\", "/")  # as Windows writes it
            roster.add(seat, path.parent / file, file, plan, printable(group))
        if not roster.logs:
            raise InputError("lists no files. Add a row for each log or folder.")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save the manifest as UTF-8 CSV.") from None
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None
    return roster


def _read_rows(path: Path, problems: list[Problem]) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's line number and its cells in the order of `_COLUMNS`."""
    if path.stat().st_size > MAX_MANIFEST_BYTES:
        raise InputError(f"over the limit of {MAX_MANIFEST_BYTES >> 20} MiB for a manifest.")
    with path.open(encoding="utf-8-sig", newline="") as file:
        delimiter = max(",;\t", key=next(filter(str.strip, file), "").count)
        file.seek(0)
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
        rows = filter(any, ([cell.strip() for cell in row] for row in reader))
        header = [name.casefold() for name in next(rows, [])]
        if not {"file", "driver"} <= set(header) or max(map(header.count, _COLUMNS)) > 1:
            raise InputError(
                "a manifest's first row names the columns file and driver, and optionally "
                "vehicle, profile and group, once each. To score one log, use `drivenorm replay`."
            )
        for name in filter(None, header):
            if name not in _COLUMNS:
                text = f"the column {name!r} is not used. {nearest_names(name, _COLUMNS)}"
                problems.append(Problem(printable(path.name), text, is_left_out=False))
        for row in rows:
            if any(row[len(header) :]):
                raise InputError(
                    f"line {reader.line_num} has more cells than the header. "
                    f"Put quotes around a name that holds {delimiter!r}."
                )
            cells = dict(zip(header, row, strict=False))
            yield reader.line_num, [cells.get(name, "") for name in _COLUMNS]
