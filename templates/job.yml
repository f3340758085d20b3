    name: Foreman
    runs-on: ubuntu-latest
    timeout-minutes: 135 # above Foreman's own deadline, so that it can save the work
    concurrency:
      # A group keeps only one waiting run, so each request gets a group of its own.
      group: foreman-${{ github.event.comment.id || github.event.review.id || github.event.workflow_run.head_sha || github.event.issue.number || github.event.schedule || github.run_id }}
    permissions:
      actions: read # the logs of failed CI
      checks: write # the check run
      contents: write # the branch
      issues: write # the question
      pull-requests: write # the finished work
