# Does one job every night, and takes your answers and your reviews.
name: Nightly job
on:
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
    runs-on: ubuntu-latest
    timeout-minutes: 135 # above Foreman's own deadline, so that it can save the work
    concurrency:
      # A group keeps only one waiting run, so each answer gets a group of its own.
      group: foreman-nightly-${{ github.event.comment.id || github.event.review.id || github.event.workflow_run.head_sha || 'schedule' }}
    permissions:
      actions: read # the logs of failed CI
      checks: write # the check run
      contents: write # the branch
      issues: write # the question
      pull-requests: write # the finished work
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: OWNER/foreman-action@v1
        with:
          job: Find one bug in src/, fix it, and add a test that shows the fix.
          setup: npm ci
          verify: npm test
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
