# Label an issue `foreman` to get a pull request that closes it, or a question on the issue.
name: Issue to pull request
on:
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
      github.event.label.name == 'foreman'
      || contains(github.event.comment.body, '/foreman') || contains(github.event.review.body, '/foreman')
      || (github.event.review.state == 'changes_requested' && startsWith(github.event.pull_request.head.ref, 'foreman/'))
      || github.event.workflow_run.conclusion == 'failure' || github.event.workflow_run.conclusion == 'timed_out'
    runs-on: ubuntu-latest
    timeout-minutes: 135
    concurrency:
      # A group keeps only one waiting run, so each answer gets a group of its own.
      group: foreman-issue-${{ github.event.comment.id || github.event.review.id || github.event.workflow_run.head_sha || github.event.issue.number }}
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
          setup: npm ci
          verify: npm test
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
