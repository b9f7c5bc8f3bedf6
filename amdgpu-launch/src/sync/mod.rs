//! The order of work on a device: which operation must wait for which, and how it waits.
//!
//! # Glossary
//!
//! | Word | Meaning |
//! |---|---|
//! | operation | A launch, a copy or a fill. |
//! | timeline | A raw stream whose operations are numbered. Each `Stream` has one. |
//! | ticket | The number that a timeline's operations share between two marks. Tickets only rise, and no two timelines of a device have one in common. |
//! | mark | A raw event on a timeline, with the last ticket before it. One is recorded only when somebody must wait. |
//! | use | An operation's read or write of a range of one allocation. |
//! | use record | The latest read and write of one allocation by each timeline. |
//! | claim | To enter a use in its record, and find the operations that it conflicts with. |
//! | follow | To make a timeline wait, on the device, for another's mark. |
//! | reserve | To keep other threads' replays from some bytes until a call returns. |
//!
//! # Lock order
//!
//! A thread that holds one of these takes only those with a higher number, so never two timelines.
//!
//! | | Lock | Held while |
//! |---|---|---|
//! | 1 | `OPEN`, in `device/open.rs` | a device is looked up or opened |
//! | 2 | `Graph::replay`, then `Recorder::state` | a graph is replayed or changed; an operation is recorded |
//! | 3 | `Embedded::modules` | an embedded bundle loads, and its init kernels run |
//! | 4 | `Printing::dirty` | a kernel prints into its module's buffer, until that is read back |
//! | 5 | `Allocator::room` | the runtime is asked for memory |
//! | 6 | `Reaper::working` | what was let go of is waited for and freed |
//! | 7 | `Turns::reserved` | memory that a graph names is claimed |
//! | 8 | `Timeline::state` | one operation, or one replay, claims its memory and is submitted |
//! | 9 | a `Pool`, and `WAITERS` | a block is chosen or put back; marks are asked after |
//! | 10 | `Siblings::all`, `Reaper::queue`, `Allocation::recorded_writes`, `Context::printer`, `Assertions::reports`, and those in `backend/` | one value is read or changed |

pub(crate) mod timeline;
pub(crate) mod turns;
pub(crate) mod uses;
pub(crate) mod waking;
