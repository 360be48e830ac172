# Measures each merge request beside its base, and each push to the default branch beside the
# commit before it.
speedgate:
  image: python:3.11
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    GIT_DEPTH: "0" # The base must be there too.
  script:
    - pip install --upgrade pip
    - pip install -e '.[test]' pytest
    - pip install 'git+https://github.com/OWNER/speedgate.git@main#subdirectory=service'
    - speedgate compare --junit speedgate.xml --markdown speedgate.md
  allow_failure:
    exit_codes: 4 # Inconclusive, as when every benchmark is new: a warning.
  artifacts:
    when: always
    paths: [speedgate.md]
    reports:
      junit: speedgate.xml
