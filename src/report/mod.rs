//! Answers to operators' questions, as plain serde types.
