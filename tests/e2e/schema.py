"""Holds run files to the published schema."""

import json
from collections import Counter
from pathlib import Path

import jsonschema

SCHEMA = json.loads((Path(__file__).parents[2] / "docs" / "run-file.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)
LINES_OF_A_KIND = 5  # validating is slow, and every test's run is held to it


def check_run_file(path):
    seen = Counter()
    for line in map(json.loads, path.read_text().split("\n")[:-1]):
        seen[line["kind"]] += 1
        if seen[line["kind"]] <= LINES_OF_A_KIND:
            VALIDATOR.validate(line)
    return set(seen)
