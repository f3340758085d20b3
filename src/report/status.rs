//! What every report says, before it is given a format.

use crate::{
    model::{CheckResult, Event, Evidence, GateState, Mode, Outcome, Question, QuestionId, Rule},
    text,
    timeline::Timeline,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DisplayStatus {
    Running,
    Finish,
    Escalate,
    Cancelled,
    Error,
    /// Somebody else's work fails `verify`, or holds a secret.
    CheckFailed,
    /// Somebody else's work has findings for a reviewer to weigh.
    CheckNeutral,
}

impl DisplayStatus {
    pub fn of(timeline: &Timeline) -> Self {
        let Some(ending) = timeline.ending() else {
            return Self::Running;
        };
        match (ending.outcome, ending.check) {
            (Outcome::Finish, _) => Self::Finish,
            (Outcome::Escalate, Some(CheckResult::Failed)) => Self::CheckFailed,
            (Outcome::Escalate, Some(CheckResult::Neutral)) => Self::CheckNeutral,
            (Outcome::Escalate, None) => Self::Escalate,
            (Outcome::Cancelled, _) => Self::Cancelled,
            (Outcome::Error, _) => Self::Error,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Running => "UNFINISHED",
            Self::Finish => "FINISH",
            Self::Escalate => "ESCALATE",
            Self::Cancelled => "CANCELLED",
            Self::Error => "ERROR",
            Self::CheckFailed => "FAILED",
            Self::CheckNeutral => "NEEDS A LOOK",
        }
    }
}

pub struct Series<'a> {
    pub question: &'a Question,
    /// The time and the answer of each assessment.
    pub points: Vec<(u64, Option<f64>)>,
}

impl Series<'_> {
    pub fn last(&self) -> String {
        self.points
            .last()
            .and_then(|(_, answer)| *answer)
            .map_or("?".into(), |answer| format!("{answer:.2}"))
    }

    /// At most `width` values. Each is the highest of its stretch, so that no spike is hidden.
    pub fn peaks(&self, width: usize) -> Vec<Option<f64>> {
        let stretches = self.points.chunks(self.points.len().div_ceil(width).max(1));
        stretches
            .map(|stretch| {
                stretch
                    .iter()
                    .filter_map(|(_, answer)| *answer)
                    .reduce(f64::max)
            })
            .collect()
    }
}

pub fn sparkline(values: impl IntoIterator<Item = Option<f64>>) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    values
        .into_iter()
        .map(|value| value.map_or('·', |value| BARS[((value * 8.0) as usize).min(7)]))
        .collect()
}

pub fn series(timeline: &Timeline) -> Vec<Series<'_>> {
    let points = |id: &QuestionId| {
        timeline
            .assessments()
            .map(|(at, assessment)| (at, assessment.judgement.answers.get(id)))
            .collect()
    };
    timeline
        .start
        .questions
        .iter()
        .map(|question| Series {
            question,
            points: points(&question.id),
        })
        .collect()
}

/// "FINISH (proven)", "ESCALATE (needs-human)".
pub fn headline(timeline: &Timeline) -> String {
    let verdict = DisplayStatus::of(timeline);
    let detail = timeline.ending().and_then(|ending| match verdict {
        DisplayStatus::Finish => ending.evidence.as_ref().map(Evidence::to_string),
        DisplayStatus::Escalate => Some(Rule::to_string(&ending.rule)),
        _ => None,
    });
    detail.map_or(verdict.word().into(), |detail| {
        format!("{} ({detail})", verdict.word())
    })
}

pub fn reason(timeline: &Timeline) -> &str {
    timeline.ending().map_or(
        "The timeline has no ending: the run is still going, or was killed.",
        |ending| &ending.reason,
    )
}

pub fn gate_sign(state: GateState) -> (&'static str, &'static str) {
    match state {
        GateState::Passed => ("✓", "open"),
        GateState::Failed => ("✗", "shut"),
        GateState::Waived => ("✓", "waived"),
        GateState::NotNeeded => ("○", "not needed"),
        GateState::NotChecked => ("?", "not checked"),
    }
}

/// Who ran, for how long, and at what cost.
pub fn facts(timeline: &Timeline) -> Vec<(&'static str, String)> {
    let start = &timeline.start;
    let mut facts = Vec::new();
    if !matches!(start.mode, Mode::GatesOnly { .. }) {
        let model = start
            .settings
            .model
            .as_ref()
            .map(|model| format!(" ({model})"))
            .unwrap_or_default();
        let steering = if start.worker.steers {
            ""
        } else {
            ", which cannot be steered"
        };
        facts.push((
            "Worker",
            format!("{}{model}{steering}", start.settings.worker),
        ));
        facts.push((
            "Cost",
            match timeline.spend() {
                Some(spend) if start.worker.reports_cost => {
                    format!("${:.2}, {} tokens", spend.cost_usd, spend.tokens)
                }
                Some(spend) => format!("{} tokens; this worker reports no cost", spend.tokens),
                None => "not reported by this worker".into(),
            },
        ));
    }
    let calls = timeline.each(|event| match event {
        Event::JobChecked(judgement) => Some(judgement),
        Event::Assessed(assessment) => Some(&assessment.judgement),
        Event::ReplyChecked(review) => Some(&review.judgement),
        _ => None,
    });
    let (count, failed, tokens) = calls.fold((0, 0, 0u64), |(count, failed, tokens), (_, call)| {
        (
            count + 1,
            failed + usize::from(call.error.is_some()),
            tokens.saturating_add(call.tokens.unwrap_or_default()),
        )
    });
    let failed = if failed > 0 {
        format!(", {failed} with no answer")
    } else {
        String::new()
    };
    let tokens = if tokens > 0 {
        format!(", {tokens} tokens")
    } else {
        String::new()
    };
    facts.push((
        "Judge",
        format!(
            "{}: {}{failed}{tokens}",
            start.judge,
            text::count(count, "call")
        ),
    ));
    facts.push(("Time", text::duration(timeline.duration_ms())));
    facts.push(("Run", start.run.to_string()));
    facts
}

/// "1:05", "2:00:00".
pub fn clock(at_ms: u64) -> String {
    match at_ms / 1000 {
        seconds @ ..3600 => format!("{}:{:02}", seconds / 60, seconds % 60),
        seconds => format!(
            "{}:{:02}:{:02}",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60
        ),
    }
}
