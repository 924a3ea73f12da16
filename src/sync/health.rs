//! From the results of one node's checks to a verdict.

use std::time::Duration;

use tokio::time::Instant;

const FAILURES_TO_FALL: u32 = 3;
/// It doubles each time that the node falls again soon after.
const PASSES_TO_RISE: u32 = 2;
const MOST_DOUBLINGS: u32 = 5;
const FORGIVEN_AFTER: Duration = Duration::from_secs(900);

#[derive(Clone, Copy, Debug, Default)]
pub struct Health {
    /// The last results, all alike. One of the two is 0.
    passes: u32,
    failures: u32,
    /// When the last pass was, or else the first of these failures.
    at: Option<Instant>,
    has_fallen: bool,
    /// How often it has fallen lately, and when it last did.
    falls: Option<(u32, Instant)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Unchecked,
    /// Its last check passed, at that time.
    Passing(Instant),
    /// It has been failing since then, but not for long enough to be sure.
    Suspect(Instant),
    /// It has been failing since then.
    Failing(Instant),
    /// It passes again, but not yet for long enough.
    Recovering(Instant),
}

impl Health {
    pub fn record(&mut self, passed: bool, now: Instant) {
        if passed {
            (self.passes, self.failures, self.at) = (self.passes.saturating_add(1), 0, Some(now));
            let doublings = self.falls.map_or(0, |(count, _)| MOST_DOUBLINGS.min(count - 1));
            self.has_fallen &= self.passes < PASSES_TO_RISE << doublings;
            return;
        }
        if self.failures == 0 {
            self.at = Some(now);
        }
        (self.passes, self.failures) = (0, self.failures.saturating_add(1));
        if self.failures >= FAILURES_TO_FALL && !std::mem::replace(&mut self.has_fallen, true) {
            let earlier = self.falls.filter(|&(_, last)| now - last < FORGIVEN_AFTER).map_or(0, |(count, _)| count);
            self.falls = Some((earlier + 1, now));
        }
    }

    pub fn verdict(&self) -> Verdict {
        match (self.at, self.has_fallen, self.failures) {
            (None, ..) => Verdict::Unchecked,
            (Some(at), false, 0) => Verdict::Passing(at),
            (Some(at), false, _) => Verdict::Suspect(at),
            (Some(at), true, 0) => Verdict::Recovering(at),
            (Some(at), true, _) => Verdict::Failing(at),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first letter of the verdict after each of these results.
    fn verdicts(results: &str) -> String {
        let mut health = Health::default();
        let next = |result| {
            health.record(result == '+', Instant::now());
            format!("{:?}", health.verdict()).remove(0)
        };
        results.chars().map(next).collect()
    }

    #[test]
    fn only_three_failures_in_a_row_are_a_verdict() {
        assert_eq!(verdicts("+--+---"), "PSSPSSF");
    }

    #[test]
    fn a_node_that_falls_again_takes_longer_to_rise() {
        assert_eq!(verdicts("---+-++---++++"), "SSFRFRPSSFRRRP");
    }
}
