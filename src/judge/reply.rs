//! The reply to one of Foreman's own calls to a model, in the same form from every back end, and
//! the limits on its size.

/// The longest reply that is read. A longer one is an error.
pub(super) const MAX_REPLY_BYTES: usize = 1024 * 1024;
/// The output to allow at first: enough for the answers, and little enough for the context of a
/// local model.
pub(super) const FEW_OUTPUT_TOKENS: u32 = 2048;
/// The output to allow a model that reasons first, since its reasoning counts as output.
pub(super) const MANY_OUTPUT_TOKENS: u32 = 16_000;

/// A model's reply, with what the provider says about the call.
pub(super) struct ModelReply<T> {
    pub content: T,
    /// The model that answered, which may be a version that the requested name stands for.
    pub model: Option<String>,
    /// The input and output tokens together, if the provider says.
    pub tokens: Option<u64>,
}

impl<T> ModelReply<T> {
    /// A reply with no model and no count of tokens, such as that of a user's shell command which
    /// stands in for a model.
    pub fn bare(content: T) -> Self {
        Self {
            content,
            model: None,
            tokens: None,
        }
    }

    /// The reply to the same call, with `content`, which was parsed from its own, in place of that.
    pub fn with_content<U>(&self, content: U) -> ModelReply<U> {
        ModelReply {
            content,
            model: self.model.clone(),
            tokens: self.tokens,
        }
    }
}
