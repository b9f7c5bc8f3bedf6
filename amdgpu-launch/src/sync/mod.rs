//! The order of work on a device: which operation must wait for which, and how it waits.
//!
//! # Glossary
//!
//! | Word | Meaning |
//! |---|---|
//! | operation | A launch, a copy or a fill. |
//! | timeline | A raw stream whose operations are numbered. Each `Stream` has one. |
//! | ticket | The number that a timeline's operations share between two marks. Tickets only rise, and no two timelines have one in common. |
//! | mark | A raw event on a timeline, with the last ticket before it. One is recorded only when somebody must wait. |
//! | use | An operation's read or write of a range of one allocation. |
//! | use record | The latest read and write of one allocation by each timeline. |
//! | claim | To enter a use in its record, and find the operations that it conflicts with. |
//! | follow | To make a timeline wait, on the device, for another's mark. |
//!
//! # Lock order
//!
//! A thread that holds one of these takes only those with a higher number, so never two timelines
//! and never two use records.
//!
//! | | Lock | Held while |
//! |---|---|---|
//! | 1 | `OPEN`, in `device/open.rs` | a device is looked up or opened |
//! | 2 | `Embedded::modules` | an embedded bundle loads, and its init kernels run |
//! | 3 | `Allocator::freeing` | retired memory is waited for and freed |
//! | 4 | `Allocator::retired` | that list changes |
//! | 5 | `Printing::dirty` | a kernel prints into its module's buffer, until that is read back |
//! | 6 | `Timeline::state` | one operation claims its memory and is submitted |
//! | 7 | `UseRecord::entries` | the record is read or changed |
//! | 8 | `Timeline::siblings`, `Context::printer`, `Assertions::reports`, and those in `backend/` | one value is read or changed |

pub(crate) mod timeline;
pub(crate) mod uses;
