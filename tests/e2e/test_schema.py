from pathlib import Path

import jsonschema
import pytest
from schema import SCHEMA, VALIDATOR, check_run_file


def test_the_schema_is_one_and_takes_the_stored_sample():
    VALIDATOR.check_schema(SCHEMA)
    kinds = check_run_file(Path(__file__).parents[1] / "samples" / "run-v1.jsonl")
    assert {"tokentail-run", "protocol", "request", "end"} <= kinds


@pytest.mark.parametrize("wrong", [{"due_us": -1}, {"outcome": "fine"}, {"chunks": {"kinds": "t"}}])
def test_it_refuses_a_wrong_request(wrong):
    request = {"kind": "request", "id": 0, "protocol": 0, "outcome": "ok"}
    VALIDATOR.validate(request)
    with pytest.raises(jsonschema.ValidationError):
        VALIDATOR.validate(request | wrong)
