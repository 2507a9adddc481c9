"""CSV text as columns of numbers, as programs and spreadsheets write it."""

import csv
import re
from array import array
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from irlkit.core.types import Array
from irlkit.data.arrays.names import assign, role_of
from irlkit.data.episode import require_within
from irlkit.data.formats.errors import damage

MAX_BYTES = 256 * 2**20
HEADER_LINES, MAX_NAME = 50, 100
DELIMITERS = ",;\t| "
VECTORS = ("observations", "next_observations", "actions")
#: Rows that are held as text at once. More would keep the garbage collector busy.
CHUNK = 256
BLANKS = {"", "na", "n/a", "nan", "null", "none"}
WORDS = {"true": "1", "false": "0", "yes": "1", "no": "0"} | dict.fromkeys(BLANKS, "nan")


def read_table(path: Path) -> tuple[dict[str, Array], Array, list[str]]:
    """Each role as ``(rows, columns)``, the rows' line numbers, and the names left unread."""
    require_within(path.stat().st_size, MAX_BYTES, "bytes of CSV (use .npz for more)")
    # Only numbers and the header matter, so a title in another encoding does no harm.
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = file.readlines()
    top, delimiter = _find_header(lines)
    header = _cells(lines[top], delimiter)
    places = _places(header)
    rows = _rows(lines, top, delimiter, [i for indices in places.values() for i in indices])
    with damage(csv.Error):
        columns, numbers = _parse(rows, header, places, delimiter)
    return columns, numbers, [name for name in header if name and not _role(name)]


def _cells(line: str, delimiter: str) -> list[str]:
    cells = csv.reader([line.lstrip("# ")], delimiter=delimiter, skipinitialspace=True)
    with damage(csv.Error):
        return [cell.strip() for cell in next(cells, [])]


def _role(name: str) -> tuple[str, str, str] | None:
    """``obs_3`` gives its role, its stem ``obs`` and its part ``3``."""
    if len(name) > MAX_NAME:
        return None
    numbered = re.fullmatch(r"(.*?)[\W_]*(\d+)\W*", name)
    if numbered and (role := role_of(numbered[1])) in VECTORS:
        return str(role), numbered[1].lower(), numbered[2]
    if role := role_of(name):
        return role, name.lower(), ""
    for cut in reversed(list(re.finditer(r"[_./]", name))):
        if (role := role_of(name[: cut.start()])) in VECTORS:
            return str(role), name[: cut.start()].lower(), name[cut.end() :]
    return None


def _find_header(lines: list[str]) -> tuple[int, str]:
    """The line and the delimiter that give the most known names, since a title may hold a few."""
    best, found = 1, None
    for number, line in enumerate(lines[:HEADER_LINES]):
        for delimiter in DELIMITERS:
            roles = [role[0] for cell in _cells(line[:100_000], delimiter) if (role := _role(cell))]
            if "observations" in roles and (len(roles) > best or not found):
                best, found = len(roles), (number, delimiter)
    if found is None:
        raise ValueError(
            "It has no header that names the observations. The file must be UTF-8 text with "
            "columns such as: episode, obs_0, obs_1, action, reward, terminated."
        )
    return found


def _places(header: list[str]) -> dict[str, list[int]]:
    """The columns of each role, in the order of their numbers, or else of the file."""
    stems: dict[str, list[tuple[str, int]]] = {}
    for i, name in enumerate(header):
        if role := _role(name):
            stems.setdefault(role[1], []).append((role[2], i))
    places, labels = {}, {}
    for role_name, stem in assign(stems).items():
        # Beside "action" or "action_0", a column such as "action_prob" is something else.
        parts = [(part, i) for part, i in stems[stem] if not part or part.isdecimal()]
        order = [int(part or -1) for part, _ in parts]
        names = [header[i] for _, i in parts or stems[stem]]
        in_sequence = sorted(order) in [list(range(n, n + len(order))) for n in (0, 1)]
        if len(set(names)) < len(names) or not (in_sequence or order == [-1]):
            raise ValueError(f"The columns {names} repeat a name or skip a number.")
        if parts and role_name != "actions" and len(parts) < len(stems[stem]):
            names = [header[i] for _, i in stems[stem]]
            raise ValueError(f"The order of the columns {names} is unclear. Number them all.")
        parts.sort(key=lambda pair: int(pair[0] or 0))
        places[role_name] = [i for _, i in parts or stems[stem]]
        labels[role_name] = [part for part, _ in parts or stems[stem]]
    if labels.get("next_observations", labels["observations"]) != labels["observations"]:
        raise ValueError("Next observations need the observations' columns, in the same order.")
    places.pop("episode_lengths", None)
    return places


def _rows(
    lines: list[str], top: int, delimiter: str, read: list[int]
) -> Iterator[tuple[int, list[str]]]:
    """Each row that fills a column in ``read``, with its line number, as wide as the header."""
    header = _cells(lines[top], delimiter)
    reader = csv.reader(lines[top + 1 :], delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        number, cells = top + 1 + reader.line_num, [cell.strip() for cell in row]
        # A spreadsheet's errors, such as #DIV/0!, start like a comment.
        comment = cells and cells[0].startswith("#") and not any(cells[1:])
        if comment or cells == header or not any(cells[i] for i in read if i < len(cells)):
            continue
        if any(cells[len(header) :]):
            raise ValueError(f"Line {number} has {len(cells)} cells, and the header {len(header)}.")
        if len(cells) < len(header) and not lines[number - 1].endswith("\n"):
            raise ValueError(f"It is cut short in line {number}.")
        yield number, cells + [""] * (len(header) - len(cells))


def _parse(
    rows: Iterator[tuple[int, list[str]]],
    header: list[str],
    places: dict[str, list[int]],
    delimiter: str,
) -> tuple[dict[str, Array], Array]:
    """Each role as ``(rows, columns)``, with NaN for blanks, and the rows' line numbers."""
    values: dict[int, list[Array]] = {
        i: [] for role, indices in places.items() if role != "episode_ids" for i in indices
    }
    numbers, ids, marks = array("q"), list[str](), _DecimalMarks()
    while chunk := list(islice(rows, CHUNK)):
        lines, cells = zip(*chunk, strict=True)
        numbers.extend(lines)
        texts = list(zip(*cells, strict=False))
        for i in places.get("episode_ids", ()):
            ids += texts[i]
        for i, parts in values.items():
            parts.append(_numbers(texts[i], lines, header[i], marks))
    if not numbers:
        raise ValueError("It has a header, but no rows.")
    marks.check(delimiter)
    columns = {
        role: _episode_ids(ids, numbers)
        if role == "episode_ids"
        else np.stack([np.concatenate(values[i]) for i in indices], axis=1)
        for role, indices in places.items()
    }
    return columns, np.array(numbers)


def _numbers(
    cells: Sequence[str], lines: Sequence[int], name: str, marks: "_DecimalMarks"
) -> Array:
    """A part of one column."""
    plain = [cell.lower().replace("−", "-") for cell in cells]
    values: list[float] = []
    try:
        # What was converted before an error stays in the list, and so tells its place.
        values.extend(float(WORDS.get(cell) or cell.replace(",", ".")) for cell in plain)
    except ValueError:
        line, cell = lines[len(values)], cells[len(values)]
        raise ValueError(f"Line {line}: {name!r} needs one plain number, not {cell!r}.") from None
    marks.see(plain, lines)
    return np.array(values)


def _episode_ids(ids: list[str], numbers: Sequence[int]) -> Array:
    """Numbers or names. A name among numbers is a slip, which would split its episode."""
    whole = [re.fullmatch(r"(\d+)([.,]0*)?", cell) for cell in ids]
    numbered = 2 * sum(map(bool, whole)) > len(ids)
    for cell, match, number in zip(ids, whole, numbers, strict=True):
        if cell.lower() in BLANKS or (numbered and not match):
            raise ValueError(f"Line {number} needs the number of its episode, not {cell!r}.")
    return np.array([int(match[1]) for match in whole if match] if numbered else ids)[:, None]


class _DecimalMarks:
    """Makes sure that no point or comma in a file separates thousands."""

    def __init__(self) -> None:
        self.proven: set[str] = set()
        self.doubtful: dict[str, str] = {}

    def see(self, cells: Sequence[str], lines: Sequence[int]) -> None:
        text = "\n".join(cells)
        for mark in ",.":
            if found := re.findall(rf"(?m)^[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$", text):
                line = lines[cells.index(found[0])]
                self.doubtful.setdefault(mark, f"{found[0]!r} in line {line}")
            if text.count(mark) > len(found):
                self.proven.add(mark)

    def check(self, delimiter: str) -> None:
        # Semicolons between cells are a sign of decimal commas, but prove nothing.
        decimal = self.proven or (set() if delimiter == ";" else {"."})
        for mark, example in self.doubtful.items():
            if decimal != {mark}:
                raise ValueError(
                    f"The decimal mark is unclear: {example}. Save the numbers with decimal "
                    "points, commas between cells, and no thousands separators."
                )
