# Puts each pull request through the gates, with a proof and a review. Nothing is pushed.
name: Check pull requests
on: [pull_request, merge_group]

permissions: {}

concurrency:
  group: foreman-check-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: true

jobs:
  foreman:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    permissions:
      checks: write # the check run and its annotations
      contents: read # the merge base
      issues: read # the issue that a pull request closes
      pull-requests: read # the description, in a merge queue
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: OWNER/foreman-action@v1
        with:
          setup: npm ci
          verify: npm test
          timeout-minutes: 30
          # For the verifier. It is empty for a fork, which is then checked without a model.
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
