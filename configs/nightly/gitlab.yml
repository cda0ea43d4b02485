# Save as .gitlab-ci.yml, and add a pipeline schedule. Set the variables SSH_KEY and KNOWN_HOSTS
# (of type File) and MITBENCH_SOURCE (a wheel's path or a git URL), and let job tokens push.
# To accept an intended change, run the pipeline from the web with ACCEPT=db1.
nightly:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web"
  parallel:
    matrix:
      - TARGET: [db1, db2]
  resource_group: mitbench-$TARGET
  timeout: 5h 30m
  variables:
    RUNNER_AFTER_SCRIPT_TIMEOUT: 30m
  cache:
    key: nights-$TARGET
    paths: [nights/$TARGET]
    when: always
  script:
    - pip install "$MITBENCH_SOURCE"
    - ./nightly.sh measure "$TARGET"
    - if [ "${ACCEPT-}" = "$TARGET" ]; then step=accept; else step=gate; fi
    - ./nightly.sh "$step" "$TARGET"
    - ./nightly.sh publish "$TARGET"
  # Also runs for a job that has failed or was cancelled.
  after_script:
    - ./nightly.sh restore "$TARGET"
    - ./nightly.sh report "$TARGET"
  artifacts:
    when: always
    paths: [out/$TARGET]
    reports:
      junit: out/$TARGET/gate.xml
