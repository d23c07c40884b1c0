"""What `discover` writes for a person: `groups.csv` to fill in, and a page that shows the groups."""

import base64
import io
import os
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from ..common.errors import UsageError
from ..common.files import atomic, write_text
from ..data import pixels
from ..data.groups import COLUMNS, FILE, has_answers
from ..data.preprocessing import Preprocessing
from ..data.readers import cells, photos
from ..data.readers.tables import key
from ..results import pages
from .grouping import Groups

PAGE = "groups.html"
SHOWN = 12  # samples of a group
MAX_SHOWN = 3000  # on the page, beyond one for each group
_SOUNDS = {".wav": "wav", ".flac": "flac", ".ogg": "ogg", ".oga": "ogg", ".opus": "ogg", ".mp3": "mpeg"}


def check_folder(folder: Path) -> None:
    if (folder / FILE).is_file() and has_answers(folder / FILE):
        raise UsageError(f"{folder / FILE} has labels in it, which would be lost. Choose another --output.")


def _from(folder: Path, file: Path) -> str:
    return Path(os.path.relpath(file.absolute().parent.resolve() / file.name, folder.resolve())).as_posix()


def _own_columns(inputs: Any, origin: str, start: int, made: Preprocessing, folder: Path) -> pd.DataFrame:
    if isinstance(inputs, list):
        return pd.DataFrame({"path": [_from(folder, file) for file in inputs]}, dtype=object)
    if isinstance(inputs, np.ndarray):
        return pd.DataFrame({"path": _from(folder, Path(origin)), "row": start + np.arange(len(inputs))})
    kinds, frame = {key(column["name"]): column["kind"] for column in made.columns}, {}
    for name in inputs.frame.columns:
        kind, values = kinds.get(key(name)), inputs.frame[name]
        if kind in ("image", "audio"):
            values = [_from(folder, file) for file in inputs.files(name)]
        elif kind == "number" or values.dtype.kind in "iuf":
            numbers, wrong = inputs.numbers(name)
            values = (
                values.to_numpy()
                if values.dtype.kind in "iu"
                else np.where(wrong, inputs.texts(name), numbers)
                if wrong.any()
                else numbers
            )
        else:
            values = inputs.texts(name).to_numpy()
        frame[f"{name} (given)" if key(name) in COLUMNS else name] = values
    return pd.DataFrame(frame)


def _sheet(groups: Groups, made: Preprocessing, folder: Path) -> pd.DataFrame:
    source, frames, start = groups.source, [], 0
    for part in source.parts:
        frames.append(_own_columns(part.inputs, source.origin, start, made, folder))
        start += len(part.index)
    added = (
        pd.Series(groups.group, dtype="Int64").mask(groups.group == 0),
        groups.novelty.round(4),
        groups.ask * 1,
        "",
    )
    columns: dict[str, Any] = dict(zip(COLUMNS, added, strict=True))
    return pd.concat(frames, ignore_index=True).assign(**columns)


def _inline(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _picture(x: Any) -> str:
    content = io.BytesIO()
    Image.fromarray(x[0] if len(x) == 1 else x.transpose(1, 2, 0)).save(content, "JPEG", quality=85)
    return _inline(content.getvalue(), "image/jpeg")


def _sample(groups: Groups, sheet: pd.DataFrame, row: int, made: Preprocessing) -> dict[str, Any]:
    inputs, at = None, row
    for part in groups.source.parts:
        if inputs is None and at < len(part.index):
            inputs = part.inputs
        elif inputs is None:
            at -= len(part.index)
    shown: dict[str, Any] = {
        "row": row + 2,
        "asked": bool(groups.ask[row]),
        "image": None,
        "sound": None,
        "lines": None,
    }
    own = sheet.iloc[row, : -len(COLUMNS)].dropna()
    shown["text"] = (
        str(own.iloc[0]) if len(own) == 1 else ", ".join(f"{name}: {value}" for name, value in own[:12].items())
    )
    file = inputs[at] if isinstance(inputs, list) else None
    if file is not None:
        shown["text"] = file.name
    if file is not None and made.medium == "image":
        shown["image"] = _picture(photos.read_image(file, (3, 96, 96), white=made.white))
    elif (
        file is not None
        and file.suffix.lower() in _SOUNDS
        and file.stat().st_size < (2**22 if shown["asked"] else 2**16)
    ):
        shown["sound"] = _inline(file.read_bytes(), f"audio/{_SOUNDS[file.suffix.lower()]}")
    elif isinstance(inputs, np.ndarray) and made.medium in ("image", "audio"):
        x = inputs[at : at + 1]
        shown |= {
            "image": _picture(pixels.as_pixels(x, pixels.white_of_each(x, made.white), "")[0]),
            "text": f"sample {row}",
        }
    elif isinstance(inputs, np.ndarray):
        series = inputs[at].reshape(len(inputs[at]), -1)[:: max(1, len(inputs[at]) // 100), :4].T.astype(float)
        heights = 38 - 36 * (series - series.min()) / (np.ptp(series) or 1)
        lines = [
            " ".join(f"{x:.0f},{y:.1f}" for x, y in zip(np.linspace(0, 160, len(line)), line, strict=True))
            for line in heights
        ]
        shown |= {"lines": lines, "text": f"sample {row}"}
    return shown


def write(groups: Groups, made: Preprocessing, folder: Path, run: Path) -> None:
    sheet, count = _sheet(groups, made, folder), int(groups.group.max())
    sections = []
    for number in range(1, count + 1):
        members = np.flatnonzero(groups.group == number)
        others = members[~groups.ask[members]]
        room = min(SHOWN, max(1, MAX_SHOWN // count)) - 1
        # Spread over the group, so that a mixed one shows as mixed.
        rows = [*members[groups.ask[members]], *others[:: max(1, len(others) // max(1, room))][:room]]
        nearest, votes = Counter(groups.nearest[row] for row in members).most_common(1)[0]
        samples = [_sample(groups, sheet, int(row), made) for row in rows]
        sections.append(
            {
                "number": number,
                "size": len(members),
                "nearest": nearest,
                "share": votes / len(members),
                "samples": samples,
            }
        )
    facts = {"sheet": folder / FILE, "run": run, "known": int((groups.group == 0).sum())}
    write_text(
        folder / PAGE, pages.render("groups.html", title=f"Groups in {groups.source.name}", groups=sections, **facts)
    )
    for name in (name for name in sheet.columns if sheet[name].dtype.kind == "O"):
        sheet[name] = sheet[name].map(lambda cell: cells.guarded(cell) if isinstance(cell, str) else cell)
    with atomic(folder / FILE) as file:  # with a byte-order mark, without which Excel does not read UTF-8
        sheet.rename(columns=cells.guarded).to_csv(file, index=False, encoding="utf-8-sig", errors="replace")
