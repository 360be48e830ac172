# Add to .gitlab-ci.yml, and set the CI/CD variable SPEEDGATE_SOURCE to where you keep speedgate,
# such as git+https://example.com/speedgate.git
speedgate:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0" # The merge base must be there.
  script:
    - pip install --no-deps -C wheel.cmake=false "$SPEEDGATE_SOURCE"
    - pip install alembic chardet httpx pydantic-settings python-dateutil rich scipy tenacity typer
    # Install your project's own dependencies here.
    - speedgate compare --junit speedgate.xml --markdown speedgate.md
  allow_failure:
    exit_codes: 4 # Inconclusive, as when every case is new.
  artifacts:
    when: always
    paths: [speedgate.md]
    reports:
      junit: speedgate.xml
