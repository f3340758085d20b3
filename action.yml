name: Foreman
description: Supervises an unattended coding agent, and ends in FINISH with evidence or in ESCALATE with the work saved.
branding:
  icon: check-circle
  color: yellow
runs:
  using: docker
  image: Dockerfile
  args: [action]
  post-entrypoint: /usr/local/bin/foreman-post
# From here on, `UPDATE=1 cargo test reference` writes this file.
inputs:
