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
  env:
    FOREMAN_HAS_POST_STEP: "true"
# From here on, `UPDATE=1 cargo test reference` writes this file.
inputs:
  job:
    description: "The work, as free text."
  job-file:
    description: "A file that holds the job."
  worker:
    description: "The agent to run. One of `claude`, `codex`, `pi`, `opencode`, `gemini`, `acp`, `command`. Default: claude."
  worker-command:
    description: "The shell command of the `command` and `acp` workers."
  worker-args:
    description: "Extra arguments for the agent, split as a shell would."
  model:
    description: "The worker's model, if not the agent's own default."
  verifier-agent:
    description: "The agent that reviews the work, if not the worker's. Another agent takes over none of the worker's model, arguments or command. One of `claude`, `codex`, `pi`, `opencode`, `gemini`, `acp`, `command`."
  verifier-model:
    description: "The verifier's model, if not the worker's or, for another agent, that agent's own default."
  verifier-args:
    description: "Extra arguments for the verifier's agent, in place of the worker's, split as a shell would."
  verifier-command:
    description: "The shell command of a `command` or `acp` verifier, if not the worker's."
  full-access:
    description: "Lets the agent run any command. On by default in the action. Off leaves the agent's own permission rules in force, with edits allowed."
  gateway:
    description: "Keeps the model key from the agent, behind a proxy that counts tokens. On by default in the action. Default: false."
  working-directory:
    description: "Where the worker, `setup`, `install`, `reset` and `verify` start: a directory in the repository. As an input it is relative to the workspace, so it also finds a checkout that was made with `path`."
  verify:
    description: "A command that must pass, such as `cargo test`. `bash -eo pipefail` runs it in a clean copy."
  install:
    description: "The command that installs the dependencies in the clean copy when the work changes them, if not the usual one for the lockfile. If it builds the project too, it runs before each `verify`."
  reset:
    description: "A command that returns databases and other services to their starting state. It runs in the clean copy before each run of `verify`, and before the verifier."
  require-verifier:
    description: "Has a verifier read every change before FINISH. Off calls one only in case of doubt. Default: true."
  allow-failing-baseline:
    description: "Lets a failing `verify` FINISH, if every failing test also failed at the base and the verifier passes the work. Default: false."
  mutation-seconds:
    description: "Time for breaking the changed lines, to find those that no test protects. 120 by default in the action. The broken code runs with the worker's rights. Default: 0."
  protected-paths:
    description: "Paths that the work may not change without a person, written as in `.gitignore`. Default: .github/**, AGENTS.md, AGENTS.override.md, CLAUDE.md, GEMINI.md, .claude/, !.claude/worktrees/, .codex/, .gemini/, .opencode/, .pi/, .mcp.json, opencode.json, opencode.jsonc."
  allowed-paths:
    description: "If set, the only paths that the work may change without a person, written as in `.gitignore`."
  check-paths:
    description: "Corrects which files count as checks, written as in `.gitignore`. A pattern makes paths checks, and one that begins with `!` makes them source."
  allow-no-changes:
    description: "Lets a run that changes nothing FINISH without a verifier, if `verify` passes. Default: false."
  judge:
    description: "Who answers the questions about the run. One of `auto`, `systemone`, `openai-decisions`, `openai`, `anthropic`, `worker`, `command`, `rules`. Default: auto."
  judge-url:
    description: "The judge's base URL, as its provider's SDK takes it."
  judge-model:
    description: "The judge's model, if not the provider's small one."
  judge-command:
    description: "The shell command of the `command` judge."
  judge-attempts:
    description: "Tries for each call to the judge. Default: 3."
  min-interval-seconds:
    description: "Time between assessments while the worker is busy. Default: 20."
  max-interval-seconds:
    description: "Time between assessments while the worker is quiet. Default: 45."
  warmup-seconds:
    description: "Warnings are muted for this long, or until there is a change, a commit or an ended turn. Default: 120."
  confirm-warnings:
    description: "A warning acts only on its second high answer in a row. Default: true."
  steer-grace-seconds:
    description: "Time that a worker has to recover once a steering message is delivered. Default: 60."
  idle-seconds:
    description: "Silence that counts as a hang. A running tool, and `verify`, get three times as long. Default: 900."
  back-to-work:
    description: "Sends back an agent that stops with a promise, with work left, or with an empty reply. Default: true."
  back-to-work-threshold:
    description: "The probability of a promise, or of work left, at which the agent is sent back. Default: 0.5."
  writer:
    description: "Who writes the instruction that sends an agent back. `template` needs no model. One of `auto`, `anthropic`, `openai`, `template`. Default: auto."
  writer-model:
    description: "The writer's model, if not the provider's small one."
  writer-effort:
    description: "How hard the writer's model thinks. One of `low`, `medium`, `high`. Default: low."
  timeout-minutes:
    description: "The deadline of the whole run. Keep it below the workflow job's own timeout. Default: 120."
  max-cost-usd:
    description: "The most that workers and verifiers may cost, all attempts together."
  max-tokens:
    description: "The most tokens that the run may use: its workers, verifiers, judge and writer together."
  max-resumes:
    description: "How many times a worker that ended its turn may be sent back. Default: 5."
  max-retries:
    description: "How many fresh workers may follow a stopped or crashed one. Default: 1."
  key:
    description: "Names this job's branches, check and issue. By default it is made from the workflow, its job, the matrix values and the job's text."
  setup:
    description: "A shell command that installs what the project needs. It runs without the tokens: as root in the container, and as the runner's account on the host."
  worker-version:
    description: "The version of the worker's agent to install, if not the one that Foreman is tested with."
  worker-user:
    description: "The account, by name or number, that runs the worker and `verify`, if not the one that Foreman provides."
  pass-env:
    description: "Names of further environment variables that the worker and `verify` may see."
  network:
    description: "`restricted` keeps the worker, `verify` and the verifier to loopback, the job's services and the hosts that the project depends on. One of `restricted`, `open`. Default: restricted."
  allowed-hosts:
    description: "Further hosts for a restricted network: names, `*.example.com`, or addresses."
  labels:
    description: "Labels for pull requests and escalation issues. Default: foreman."
  title:
    description: "The pull request's title, if not the issue's, or one that is taken from the work."
  commit-message:
    description: "The message of the commit that Foreman makes for what the worker left uncommitted."
  branch-prefix:
    description: "How the names of Foreman's branches begin. Default: foreman/."
  reviewers:
    description: "Who is asked to review pull requests: logins, and teams as `organisation/team`."
  assignees:
    description: "Who is assigned to escalation issues."
  draft:
    description: "Opens pull requests as drafts. Default: false."
  max-ci-repairs:
    description: "How many times in a row failed CI on Foreman's pull request is repaired before a person is asked. Default: 2."
  report-issue:
    description: "Keeps the reply of a job that changes nothing in an issue, one for each key. Default: false."
  fail-on-escalate:
    description: "Fails the step on ESCALATE. Default: true."
  dry-run:
    description: "Runs the job and writes the summary and outputs, but changes nothing on GitHub. Default: false."
  github-token:
    description: "The token for checks, issues, pull requests and pushes. By default the workflow's own."
    default: ${{ github.token }}
  push-token:
    description: "A token for pushes and pull requests alone. It can change workflows, and its pull requests start your CI."
  anthropic-api-key:
    description: "The key for Claude Code, and for the `anthropic` judge and writer."
  claude-code-oauth-token:
    description: "A Claude subscription token for Claude Code, in place of a key."
  openai-api-key:
    description: "The key for Codex, and for the `openai` and `openai-decisions` judges."
  gemini-api-key:
    description: "The key for Gemini CLI."
  openrouter-api-key:
    description: "The key for Pi or OpenCode on OpenRouter, and for a judge there."
  typesafe-api-key:
    description: "The key for the `systemone` judge."
  judge-api-key:
    description: "A key for the judge alone, which the worker never sees."
  matrix:
    description: "Keeps the jobs of a matrix apart. Leave it as it is."
    default: ${{ toJSON(matrix) }}
  job-services:
    description: "Names the job's service containers. Leave it as it is."
    default: ${{ toJSON(job.services) }}
outputs:
  outcome:
    description: "FINISH, ESCALATE, SKIPPED, CANCELLED or ERROR."
  reason:
    description: "Why, in one line."
  evidence:
    description: "After a FINISH: proven, checked or reviewed."
  open-points:
    description: "How many points a person should still check. It is 0 only after a FINISH that leaves none."
  branch:
    description: "The branch that holds the work."
  pull-request-url:
    description: "The pull request for finished work."
  issue-url:
    description: "Where the question was asked, or the issue of `report-issue`."
  check-run-url:
    description: "The check run."
  run-dir:
    description: "The directory with the timeline, the report and the patch, relative to the workspace."
  reply:
    description: "The worker's last message, redacted. A model wrote it, so pass it to a script through `env`."
  cost-usd:
    description: "What the run's agents cost in US dollars, by their own reports. Empty if they report no cost."
  tokens:
    description: "The tokens that the run used, as far as they are known: its agents', its judge's and its writer's."
