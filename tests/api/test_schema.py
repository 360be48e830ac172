"""Requests that Schemathesis makes up from the OpenAPI description, valid and not."""

import os

import hypothesis
import pytest
import schemathesis
from schemathesis.checks import not_a_server_error

from tests.records import stored, timing, untimed

pytestmark = pytest.mark.slow

EXAMPLES = int(os.environ.get("SCHEMA_EXAMPLES", "3"))
"""For each operation. CONTRIBUTING.md says when to ask for more."""


@pytest.mark.filterwarnings("ignore")
def test_no_request_gets_a_500(api, database):
    for value in (1, 1, 1, 2, 2, 2):
        stored(database, timing(value, baseline=4, params={"n": 1}), untimed("failed", "other"))
    schema = schemathesis.openapi.from_dict(api.http.get("/openapi.json").json())
    operations = [each.ok() for each in schema.get_all_operations()]
    assert len(operations) > 30
    for operation in operations:
        for mode in schemathesis.GenerationMode:

            @hypothesis.given(
                operation.as_strategy(generation_mode=mode), hypothesis.strategies.booleans()
            )
            @hypothesis.settings(
                max_examples=EXAMPLES,
                derandomize=True,
                deadline=None,
                phases=[hypothesis.Phase.generate],
                suppress_health_check=list(hypothesis.HealthCheck),
            )
            def ask(case, existing):
                if existing and case.path_parameters:  # Random ids would all end at the 404.
                    case.path_parameters = dict.fromkeys(case.path_parameters, 1)
                case.call_and_validate(base_url=api.url, checks=[not_a_server_error])

            try:
                ask()
            except (hypothesis.errors.Unsatisfiable, schemathesis.core.control.SkipTest):
                assert mode is schemathesis.GenerationMode.NEGATIVE  # It has nothing to get wrong.
