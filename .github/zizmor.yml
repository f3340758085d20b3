rules:
  unpinned-uses:
    config:
      # The examples name releases by tag, as readers will. Everything else needs a hash.
      policies:
        actions/*: ref-pin
        OWNER/foreman-action: ref-pin
        "*": hash-pin
