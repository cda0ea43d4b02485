# Save as .gitlab-ci.yml, and add a pipeline schedule. Set the variables SSH_KEY and KNOWN_HOSTS
# (of type File) and MITBENCH_SOURCE (a wheel's path or a git URL), and let job tokens push.
# GitLab mails a failure to the schedule's owner. NOTIFY_URL can name a chat's webhook too.
# To accept an intended change, run the pipeline from the web with ACCEPT=db1.
variables:
  COST_OVER: flags=off

nightly:
  image: python:3.12
  # A runner that can reach the targets, and is none of them.
  tags: [mitbench]
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web"
  parallel:
    matrix:
      - TARGET: [db1, db2]
  resource_group: mitbench-$TARGET
  timeout: 5h 30m
  variables:
    # Together under the job's timeout, or after_script would not run when that is reached.
    RUNNER_SCRIPT_TIMEOUT: 4h45m
    RUNNER_AFTER_SCRIPT_TIMEOUT: 30m
  script:
    - pip install "$MITBENCH_SOURCE"
    - ./nightly.sh fetch "$TARGET"
    - ./nightly.sh measure "$TARGET"
    - if [ "${ACCEPT-}" = "$TARGET" ]; then step=accept; else step=gate; fi
    # A failure in after_script fails no job, so the restore is here too.
    - ./nightly.sh restore "$TARGET"
    - ./nightly.sh "$step" "$TARGET" || verdict=$?
    - ./nightly.sh publish "$TARGET"
    - exit "${verdict:-0}"
  # Also runs for a job that has failed or was cancelled.
  after_script:
    - ./nightly.sh restore "$TARGET" || CI_JOB_STATUS=failed
    - ./nightly.sh report "$TARGET" || true
    - if [ "$CI_JOB_STATUS" != success ]; then ./nightly.sh notify "$TARGET"; fi
  artifacts:
    when: always
    paths: [out/$TARGET]
    reports:
      junit: out/$TARGET/*.xml

# One summary and one page of trends for all targets.
fleet:
  stage: deploy
  image: python:3.12
  tags: [mitbench]
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web"
      when: always
  script:
    - pip install "$MITBENCH_SOURCE"
    - for target in db1 db2; do ./nightly.sh fetch "$target"; done
    - ./nightly.sh fleet db1 db2
  artifacts:
    when: always
    paths: [out/summary.md, out/trends.html]
