//! Frames that carry tallies, traces and verdicts over a link that may lose or damage bytes.
//!
//! An [`Encoder`] numbers and checksums each [`Message`]. A [`Decoder`] finds the frames in a
//! stream of bytes. A [`Receiver`] is a decoder that also adds the frames up, and that turns
//! whatever went missing into a [`Gap`](crate::Gap), so that a damaged capture cannot pass.
//!
//! ```
//! use gpu_ledger_core::wire::{Encoder, MAX_FRAME_BYTES, Message, Receiver};
//! use gpu_ledger_core::{Budget, Op, Tally, Verdict};
//!
//! let mut tally = Tally::new();
//! tally.record(Op::Launch { kernel: 0, nanos: Some(1_500) });
//!
//! let (mut encoder, mut buffer) = (Encoder::new(), [0; MAX_FRAME_BYTES]);
//! let mut link = Vec::new();
//! for message in [Message::window("step", tally), Message::End] {
//!     link.extend(encoder.encode(&message, &mut buffer)?);
//! }
//!
//! let verdict = |bytes: &[u8]| {
//!     let mut receiver = Receiver::new();
//!     receiver.feed(bytes, |window| assert_eq!(window.name, "step"));
//!     Budget::resident().check(&receiver.finish(|_| {}).total).verdict()
//! };
//! assert_eq!(verdict(&link), Verdict::Pass);
//! assert_eq!(verdict(&link[..link.len() - 1]), Verdict::Inconclusive);
//! # Ok::<(), gpu_ledger_core::wire::WireError>(())
//! ```
//!
//! `docs/wire-format.md` in the repository gives the bytes.

mod decoder;
mod encoder;
mod error;
mod format;
mod layout;
mod message;
mod receiver;
mod window;
mod writer;

pub use decoder::{Decoder, Frame};
pub use encoder::Encoder;
pub use error::WireError;
pub use format::{MAX_FRAME_BYTES, VERSION};
pub use message::Message;
pub use receiver::{Damage, Received, Receiver, Summary};
pub use window::ReceivedWindow;
