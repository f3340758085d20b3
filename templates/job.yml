    name: Foreman
    runs-on: ubuntu-latest
    timeout-minutes: 135 # above Foreman's own deadline, so that it can save the work
    concurrency:
      # A group keeps only one waiting run, so each request gets a group of its own.
      group: foreman-${{ github.event.comment.id || github.event.review.id || github.event.issue.number || github.event.schedule || github.run_id }}
    permissions:
      checks: write # the check run
      contents: write # the branch
      issues: write # the question
      pull-requests: write # the finished work
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: OWNER/foreman-action@v1 # zizmor: ignore[unpinned-uses]
        with:
