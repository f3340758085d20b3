# One job for each package. Each has its own branch, check and issue, and an answer
# resumes only the job that asked.
name: Nightly fleet
on:
  schedule:
    - cron: "43 1 * * *"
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
    timeout-minutes: 75
    strategy:
      fail-fast: false # one job's question must not cancel the others
      matrix:
        package: [api, web, worker]
    concurrency:
      # A group keeps only one waiting run, so each answer gets a group of its own.
      group: foreman-fleet-${{ matrix.package }}-${{ github.event.comment.id || github.event.review.id || github.event.workflow_run.head_sha || 'schedule' }}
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
          job: Add tests for the least tested module in packages/${{ matrix.package }}.
          setup: npm ci
          verify: npm test --workspace packages/${{ matrix.package }}
          timeout-minutes: 60
          max-cost-usd: 5
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
