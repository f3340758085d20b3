# Does a job when you label an issue `foreman`, comment `/foreman …` on a pull request, or start it by hand.
name: Foreman
on: # zizmor: ignore[dangerous-triggers]
  workflow_dispatch:
    inputs:
      job:
        description: What to do
        required: true
  issues:
    types: [labeled]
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
      github.event_name == 'workflow_dispatch' || github.event.label.name == 'foreman'
      || contains(github.event.comment.body, '/foreman') || contains(github.event.review.body, '/foreman')
      || (github.event.review.state == 'changes_requested' && startsWith(github.event.pull_request.head.ref, 'foreman/'))
      || github.event.workflow_run.conclusion == 'failure' || github.event.workflow_run.conclusion == 'timed_out'
