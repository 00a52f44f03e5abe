"""Print pip constraints that pin each dependency to the lowest version allowed."""

import re
import tomllib
from pathlib import Path

if __name__ == "__main__":
    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    extras = (
        x for name, own in project["optional-dependencies"].items() if name != "test" for x in own
    )
    for requirement in sorted({*project["dependencies"], *extras}):
        if bound := re.fullmatch(r"([\w-]+)(?:\[.*\])?>=(.+)", requirement):
            print(f"{bound[1]}=={bound[2]}")
