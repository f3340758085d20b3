# Puts each pull request through Foreman's gates, with a proof and, if there is a key, a review. Nothing is pushed.
name: Foreman check
on: [pull_request, merge_group]

permissions: {}

concurrency:
  group: foreman-check-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: true

jobs:
  check:
    name: Foreman check
    runs-on: ubuntu-latest
    timeout-minutes: 135 # above Foreman's own deadline, so that it can report
    permissions:
      checks: write # the check run and its annotations
      contents: read # the merge base
      issues: read # the issue that a pull request closes
      pull-requests: read # the description, in a merge queue
