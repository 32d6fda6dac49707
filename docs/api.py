"""Write api.md beside this script, from the docstrings:  python docs/api.py"""

import inspect
import re
from pathlib import Path

import spectra

HEAD = """# Python reference

Made from the docstrings by `python docs/api.py`. [Python](python.md) shows how the parts fit together.
"""


def entry(name: str) -> str:
    summary, *sections = re.split(r"\n\n(\w+)\n-+\n", inspect.getdoc(getattr(spectra, name)) or "")
    parts = [f"## `{name}`", summary]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title != "Examples":
            parts += [f"{title}:", "\n".join(map(item, re.split(r"\n(?=\S)", body.strip())))]
    return "\n\n".join(parts)


def item(text: str) -> str:
    heading, _, description = text.partition("\n")
    names, _, kind = heading.partition(" : ")
    kind = kind.replace("{", "").replace("}", "")
    return f"- `{names}`" + f" ({kind})" * bool(kind) + f": {' '.join(description.split())}" * bool(description)


def page() -> str:
    names = [name for name in spectra.__all__ if callable(getattr(spectra, name))]
    return "\n".join(
        [HEAD, *(f"{entry(name)}\n" for name in sorted(names, key=lambda name: (name[0].isupper(), name)))]
    )


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), encoding="utf-8")
