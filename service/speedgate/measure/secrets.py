"""Keep our secrets from users' code."""

import os

SECRETS = (
    "SPEEDGATE_DATABASE_URL",
    "SPEEDGATE_TOKEN",
    "SPEEDGATE_WEBHOOK_URL",
    "GITHUB_TOKEN",
    "GH_TOKEN",
    "CI_JOB_TOKEN",
    "PGPASSWORD",
    "PGPASSFILE",
    "POSTGRES_PASSWORD",
)


def without_secrets() -> dict[str, str]:
    """The environment for any process that may run a user's code."""
    return {name: value for name, value in os.environ.items() if name.upper() not in SECRETS}
