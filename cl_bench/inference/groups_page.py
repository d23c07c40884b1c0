"""`groups.html`, in which a person looks at the groups that `discover` has found, and labels them."""

import base64
import io
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from PIL import Image

from ..common.files import write_text
from ..io.groups import FILE, PATH
from ..io.media import Array
from ..reporting.html import pages
from ..transforms.base import Transform
from .discover import Groups
from .model import TrainedModel
from .worksheet import Worksheet

PAGE = "groups.html"
SHOWN = 12  # samples of a group
MAX_SHOWN = 3000  # on the page, beyond one for each group
_SOUNDS = {".wav": "wav", ".flac": "flac", ".ogg": "ogg", ".oga": "ogg", ".opus": "ogg", ".mp3": "mpeg"}


def _inline(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _picture(x: Array) -> str:
    content = io.BytesIO()
    Image.fromarray(x[0] if len(x) == 1 else x.transpose(1, 2, 0)).save(content, "JPEG", quality=85)
    return _inline(content.getvalue(), "image/jpeg")


def _curves(x: Array) -> list[str]:
    """The points of an SVG line for each of the first channels."""
    series = x[:: max(1, len(x) // 100), :4].T.astype(float)
    heights = 38 - 36 * (series - series.min()) / (np.ptp(series) or 1)
    across = np.linspace(0, 160, heights.shape[1])
    return [" ".join(f"{x:.0f},{y:.1f}" for x, y in zip(across, line, strict=True)) for line in heights]


def _caption(cells: Mapping[str, str]) -> str:
    if set(cells) == {"path", "row"}:
        return f"sample {cells['row']}"
    if set(cells) == {"path"}:
        return PurePath(cells["path"]).name
    return "".join(cells.values()) if len(cells) == 1 else ", ".join(f"{name}: {cell}" for name, cell in cells.items())


def _sample(groups: Groups, columns: Mapping[str, Sequence[str]], row: int, transform: Transform) -> dict[str, Any]:
    first = groups.dataset.splits[0].inputs
    inputs, at = (first, row) if row < len(first) else (groups.dataset.splits[1].inputs, row - len(first))
    cells = {
        name: column[row] for name, column in islice(columns.items(), 12) if column[row] and not name.endswith(PATH)
    }
    asked, preview = bool(groups.ask[row]), transform.preview(inputs, at)
    shown: dict[str, Any] = {"row": row + 2, "asked": asked, "text": _caption(cells)}
    shown |= {"image": None, "sound": None, "lines": None}
    if isinstance(preview, Path):
        if preview.suffix.lower() in _SOUNDS and preview.stat().st_size < (2**22 if asked else 2**16):
            shown["sound"] = _inline(preview.read_bytes(), f"audio/{_SOUNDS[preview.suffix.lower()]}")
    elif preview is not None:
        shown |= {"image": _picture(preview)} if preview.ndim == 3 else {"lines": _curves(preview)}
    return shown


def write_page(groups: Groups, worksheet: Worksheet, model: TrainedModel, folder: Path) -> None:
    columns, transform = worksheet.columns, model.transform
    count, sections = int(groups.group.max()), []
    for number in range(1, count + 1):
        members = np.flatnonzero(groups.group == number)
        others = members[~groups.ask[members]]
        room = min(SHOWN, max(1, MAX_SHOWN // count)) - 1
        # Spread over the group, so that a mixed one shows as mixed.
        rows = [*members[groups.ask[members]], *others[:: max(1, len(others) // max(1, room))][:room]]
        nearest, votes = Counter(groups.nearest[row] for row in members).most_common(1)[0]
        samples = [_sample(groups, columns, int(row), transform) for row in rows]
        facts = {"number": number, "size": len(members), "nearest": nearest, "share": votes / len(members)}
        sections.append(facts | {"samples": samples})
    page = {"sheet": folder / FILE, "run": model.record.folder, "known": int((groups.group == 0).sum())}
    page |= {"groups": sections, "classes": model.classes, "header": worksheet.header, "rows": worksheet.rows}
    write_text(folder / PAGE, pages.render("groups.html", title=f"Groups in {groups.dataset.name}", **page))
