//! What a back end returns.

pub(super) const MAX_REPLY_BYTES: usize = 1024 * 1024;
/// Enough for the answers, and small enough for the context of a local model.
pub(super) const FEW_OUTPUT_TOKENS: u32 = 2048;
/// For a model that reasons first, which counts as output.
pub(super) const MANY_OUTPUT_TOKENS: u32 = 16_000;

/// A model's reply, with what the provider says about the call.
pub(super) struct Reply<T> {
    pub content: T,
    pub model: Option<String>,
    pub tokens: Option<u64>,
}

impl<T> Reply<T> {
    /// A reply that no provider stands behind.
    pub fn bare(content: T) -> Self {
        Self {
            content,
            model: None,
            tokens: None,
        }
    }

    /// The reply to the same call, with its content read further.
    pub fn with_content<U>(&self, content: U) -> Reply<U> {
        Reply {
            content,
            model: self.model.clone(),
            tokens: self.tokens,
        }
    }
}
