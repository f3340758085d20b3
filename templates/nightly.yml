# Does one job every night. Answer its questions, and ask for changes, with `/foreman` in a comment.
name: Foreman
on: # zizmor: ignore[dangerous-triggers]
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
  issue_comment:
    types: [created]
  pull_request_review:
    types: [submitted]
  pull_request_review_comment:
    types: [created]
  # Repairs the CI of Foreman's own pull requests. Nothing from a fork is run.
  workflow_run:
    workflows: ["**"]
    branches: ["foreman/**"]
    types: [completed]

permissions: {}

jobs:
  foreman:
    if: >-
      github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
      || contains(github.event.comment.body, '/foreman') || contains(github.event.review.body, '/foreman')
      || (github.event.review.state == 'changes_requested' && startsWith(github.event.pull_request.head.ref, 'foreman/'))
      || github.event.workflow_run.conclusion == 'failure' || github.event.workflow_run.conclusion == 'timed_out'
