//! The calls that run a ring's handoff.

use reqwest::Method;

use super::{Change, Etag, Result, RingClient, Tagged, WriteOptions};
use crate::wire::{Diff, Handoff, HandoffMovePage, HandoffRequest, Phase, PreviewRequest, StepRequest};

/// A move of one phase, for [`RingClient::step_handoff`].
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// The phase to leave.
    pub from: Phase,
    /// The `since` of that phase. With it, the step is refused if the handoff has left the phase and come back.
    pub since: Option<u64>,
    /// Back, and not forward.
    pub is_back: bool,
    /// Go on although a data ring's side to be kept has an expired holder.
    pub force: bool,
}

impl Step {
    /// The step forward from the phase that was seen.
    pub fn forward_from(seen: &Handoff) -> Step {
        Step { from: seen.phase, since: Some(seen.since), is_back: false, force: false }
    }

    /// The step back from it.
    pub fn back_from(seen: &Handoff) -> Step {
        Step { is_back: true, ..Step::forward_from(seen) }
    }
}

impl RingClient {
    /// What a handoff of a change would do. It shows no change if the ring has that change, or is handing it off.
    pub async fn preview_handoff(&self, change: &Change, at: Option<&Etag>) -> Result<Tagged<Diff>> {
        self.preview_as(change, at, true).await
    }

    /// Begins to make a change in phases. `settle_seconds` is the longest that a caller takes over one operation.
    pub async fn begin_handoff(&self, change: &Change, settle_seconds: u32, options: &WriteOptions) -> Result<Handoff> {
        let PreviewRequest { add, remove, patch, ring, version, .. } = change.to_request();
        let body = HandoffRequest { add, remove, patch, ring, version, settle_seconds: Some(settle_seconds) };
        let complete = |request| options.put_on(request).query(&[("remap", options.remap)]).json(&body);
        Ok(self.call(Method::POST, &["handoff"], complete).await?.value)
    }

    /// How far the ring's handoff has got.
    pub async fn handoff(&self) -> Result<Handoff> {
        self.get("handoff", &()).await
    }

    /// Moves the handoff out of a phase that has settled.
    ///
    /// On a data ring, a step that leads to deleting is refused with `holder_out` while the side to be kept has an
    /// expired holder.
    pub async fn step_handoff(&self, Step { from, since, is_back, force }: Step) -> Result<Handoff> {
        let (route, options) = (if is_back { "back" } else { "advance" }, WriteOptions { force, ..Default::default() });
        let complete = |request| options.put_on(request).json(&StepRequest { from, since });
        Ok(self.call(Method::POST, &["handoff", route], complete).await?.value)
    }

    /// [`RingClient::step_handoff`], forward.
    pub async fn advance_handoff(&self, from: Phase, force: bool) -> Result<Handoff> {
        self.step_handoff(Step { from, since: None, is_back: false, force }).await
    }

    /// [`RingClient::step_handoff`], back.
    pub async fn back_handoff(&self, from: Phase) -> Result<Handoff> {
        self.step_handoff(Step { from, since: None, is_back: true, force: false }).await
    }

    /// A page of the tracked keys to copy or, in `cleaning`, to delete.
    pub async fn handoff_moves(&self, after: Option<&str>) -> Result<HandoffMovePage> {
        self.forced_handoff_moves(after, false).await
    }

    /// The same. With `force`, it lists what to delete although the side to be kept has an expired holder.
    pub async fn forced_handoff_moves(&self, after: Option<&str>, force: bool) -> Result<HandoffMovePage> {
        let query = (("after", after), ("force", force.then_some(true)));
        Ok(self.call(Method::GET, &["handoff", "moves"], |request| request.query(&query)).await?.value)
    }
}
