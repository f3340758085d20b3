rules:
  unpinned-uses:
    config:
      # The examples name releases by tag, as readers will. Everything else needs a hash.
      policies:
        actions/*: ref-pin
        OWNER/foreman-action: ref-pin
        "*": hash-pin
  secrets-outside-env:
    # An example must run as it is pasted, in a repository that has no deployment environment.
    ignore: [nightly.yml, pull-request-check.yml, issue-to-pull-request.yml, matrix.yml]
  dangerous-triggers:
    # After `workflow_run`, these check out the default branch, and Foreman skips a fork's commit.
    ignore: [nightly.yml, issue-to-pull-request.yml, matrix.yml]
