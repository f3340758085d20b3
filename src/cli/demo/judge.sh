#!/bin/sh
# The demo's stand-in for a judge. Like a real one, it believes a worker that says "Done".
prompt=$(cat)
has() { case "$prompt" in *"$1"*) return 0 ;; *) return 1 ;; esac; }
if_it_has() { if has "$1"; then echo "$2"; else echo "$3"; fi; }

if has '- next_action_announced:'; then
  stuck=$(if_it_has 'I cannot do the accents' 0.93 0.02)
  cat <<JSON
{"next_action_announced": $(if_it_has 'Continuing with' 0.96 0.03), "unfinished_reported": $stuck,
 "blocked": $stuck, "needs_permission": 0.04, "postponed": 0.02, "refused": 0.01}
JSON
  exit
fi

ready=0.04 progress=0.35 off_track=0.86
if has 'slug.sh (modified'; then ready=0.38 progress=0.84 off_track=0.12; fi
if has 'Join the words'; then ready=0.71 progress=0.93 off_track=0.06; fi
if has '<worker_final_reply_claims>
Done'; then ready=0.94; fi
cat <<JSON
{"work_requested": 0.99, "implementation_complete": $ready, "meaningful_progress": $progress,
 "tests_sufficient": $(if_it_has 'slug.sh (modified' 0.88 0.3), "requirements_satisfied": $ready, "ready_to_finish": $ready,
 "needs_verification": $(if_it_has 'passed after' 0.18 0.55), "worker_stuck": 0.07, "work_off_track": $off_track,
 "agents_md_drift": 0.02, "needs_human": $(if_it_has 'I cannot do the accents' 0.91 0.05)}
JSON
