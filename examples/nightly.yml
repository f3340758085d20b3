# Does one job every night, and takes your answers when it has a question.
name: Nightly job
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
  issue_comment:
    types: [created]

permissions: {}

jobs:
  foreman:
    if: github.event_name != 'issue_comment' || startsWith(github.event.comment.body, '/foreman')
    runs-on: ubuntu-latest
    timeout-minutes: 135 # above Foreman's own deadline, so that it can save the work
    concurrency:
      # A group keeps only one waiting run, so each answer gets a group of its own.
      group: foreman-nightly-${{ github.event.comment.id || 'schedule' }}
    permissions:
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
