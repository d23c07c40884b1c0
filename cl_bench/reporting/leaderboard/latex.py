"""Tables as LaTeX that pdflatex compiles, whatever the names hold."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from .tables import APART, Cell, TextTable

_TEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "[": "{[}",  # after the end of a row, LaTeX would read it as a length
    "*": "{*}",
    "±": r"$\pm$",
    "†": r"$\dagger$",
    "‡": r"$\ddagger$",
    "\N{MINUS SIGN}": "$-$",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{EN DASH}": "--{}",
    "\N{EM DASH}": "---{}",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    "\N{MICRO SIGN}": r"$\mu$",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "→": r"$\rightarrow$",
    "∞": r"$\infty$",
    "²": "$^2$",
    "³": "$^3$",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030c\u0327", "`'^~=u.\"rvc", strict=True))
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon"
_CAPITALS = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
for _name in f"{_GREEK} phi chi psi omega {_CAPITALS}".split():
    _letter = f"GREEK {'SMALL' if _name.islower() else 'CAPITAL'} LETTER {_name.upper().replace('LAMBDA', 'LAMDA')}"
    _TEX[unicodedata.lookup(_letter)] = f"$\\{_name}$"


def _character(character: str) -> str:
    if character in _TEX or character.isascii():
        return _TEX.get(character, character)
    base, *accents = list(unicodedata.normalize("NFD", character))
    if base.isascii() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{base}}}"
    # pdflatex has no font for the rest, so it prints the code point. XeLaTeX and LuaLaTeX take the character.
    return rf"\ifdefined\Umathcode\symbol{{{ord(character)}}}\else{{[U+{ord(character):04X}]}}\fi{{}}"


def escape(text: str) -> str:
    text = re.sub(r"(?:^|(?<=[ =(]))-(?=\d)", "\N{MINUS SIGN}", unicodedata.normalize("NFC", text))
    return "".join("-{}" if text[i : i + 2] == "--" else _character(c) for i, c in enumerate(text))


def _cell(cell: Cell) -> str:
    return rf"\textbf{{{escape(cell.text)}}}" if cell.emphasis else escape(cell.text)


def _groups(spans: Sequence[tuple[str, int]]) -> list[str]:
    cells, rules, end = [], [], 0
    for group, width in spans:
        start, end = end + 1, end + width
        cells.append(rf"\multicolumn{{{width}}}{{c}}{{{escape(group)}}}")
        if group:
            rules.append(rf"\cmidrule(lr){{{start}-{end}}}")
    return [" & ".join(cells) + r" \\", " ".join(rules)] if spans else []


def render(tables: Sequence[TextTable]) -> str:
    lines, labels = [r"% Needs \usepackage{booktabs,adjustbox}"], Counter[str]()
    for table in tables:
        labels[table.slug] += 1
        label = table.slug + (f"-{labels[table.slug]}" if labels[table.slug] > 1 else "")
        align = "l" * table.words + "r" * (len(table.header) - table.words)
        lines += [r"\begin{table}", r"\centering", rf"\caption{{{escape(f'{table.title}. {table.note}')}}}"]
        lines += [rf"\label{{tab:{label}}}", r"\begin{adjustbox}{max width=\linewidth}"]
        lines += [rf"\begin{{tabular}}{{{align}}}", r"\toprule", *_groups(table.spans)]
        lines.append(" & ".join(map(escape, table.header)) + r" \\")
        for i, (row, standing) in enumerate(zip(table.rows, table.standings, strict=True)):
            lines += [r"\midrule"] if not i or (standing in APART and standing != table.standings[i - 1]) else []
            lines.append(" & ".join(map(_cell, row)) + r" \\")
        lines += [r"\bottomrule", r"\end{tabular}", r"\end{adjustbox}", r"\end{table}"]
    return "\n".join(lines) + "\n"
