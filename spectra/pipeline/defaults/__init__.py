"""Each technique's default recipe, with comments."""

from pathlib import Path


def default_text(technique: str) -> str:
    return Path(__file__).with_name(f"{technique}.yaml").read_text(encoding="utf-8")
