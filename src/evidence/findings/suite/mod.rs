//! Follows each old test, and each thing that it checked, to where it is now.

mod matching;
mod placing;

use self::{
    matching::NewSuite,
    placing::{Placed, helpers, place, rows_of},
};
use super::Subject;

/// What became of one old test or helper.
pub(super) struct Fate<'a> {
    pub old: Placed<'a>,
    /// The running function of the same name.
    pub successor: Option<Placed<'a>>,
    /// The lines of the old checks and rows that no running test has any more.
    pub lost: Vec<usize>,
    /// Foreman knows of nothing that it checks, except that it does not fail.
    pub is_smoke_test: bool,
    /// A function that holds a lost check, but that no runner picks up.
    pub stranded: Option<Placed<'a>>,
}

pub(super) struct Comparison<'a> {
    pub fates: Vec<Fate<'a>>,
}

impl<'a> Comparison<'a> {
    pub fn of(subject: &'a Subject<'a>) -> Self {
        let old = place(subject, |file| &file.old);
        let helpers = helpers(&old);
        let mut new = NewSuite::of(subject);
        let wanted = old.into_iter().filter(|old| {
            if old.function.is_test {
                old.runs
            } else {
                old.function.is_test_code
            }
        });
        let mut fates: Vec<_> = wanted
            .map(|old| Fate {
                old,
                successor: new.successor(old).map(|at| new.functions[at]),
                lost: Vec::new(),
                is_smoke_test: old.function.checks.is_empty()
                    && rows_of(old.function, &helpers).next().is_none(),
                stranded: None,
            })
            .collect();
        // Each test has first claim on its own checks, so that a loss is laid at the right door.
        let claim = |fate: &Fate<'a>| {
            let own = new.successor(fate.old);
            fate.old
                .function
                .checks
                .iter()
                .filter(|check| own.is_none() || !new.take(fate.old, check, own))
                .collect::<Vec<_>>()
        };
        let unclaimed: Vec<_> = fates.iter().map(claim).collect();
        for (fate, checks) in fates.iter_mut().zip(unclaimed) {
            let old = fate.old;
            for check in checks {
                if !new.take(old, check, None) && !new.has_as_row(old, check) {
                    fate.lost.push(check.line);
                    fate.stranded = fate.stranded.or(new.stranded(old, check));
                }
            }
            let rows = rows_of(old.function, &helpers).filter(|_| old.runs);
            fate.lost.extend(
                rows.filter(|row| !new.has_row(old, row))
                    .map(|row| row.line),
            );
        }
        Self { fates }
    }
}
