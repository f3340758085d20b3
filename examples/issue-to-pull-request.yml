# Label an issue `foreman` to get a pull request that closes it, or a question on the issue.
name: Issue to pull request
on:
  issues:
    types: [labeled]
  issue_comment:
    types: [created]

permissions: {}

jobs:
  foreman:
    if: github.event.label.name == 'foreman' || startsWith(github.event.comment.body, '/foreman')
    runs-on: ubuntu-latest
    timeout-minutes: 135
    concurrency:
      # A group keeps only one waiting run, so each answer gets a group of its own.
      group: foreman-issue-${{ github.event.issue.number }}-${{ github.event.comment.id || 'label' }}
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
          setup: npm ci
          verify: npm test
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
