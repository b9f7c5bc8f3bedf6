//! Putting a bundle into the program once, however many declarations use it.
//!
//! Declarations in different modules and crates cannot share a Rust `static`, and the linker does
//! not merge large constants. So each declaration defines the bundle in a COMDAT section named by
//! its hash, and the linker keeps one. That also spares `cargo check` from reading the bytes.

/// Stops code generation, but not `cargo doc` or `cargo check`, for a kernel that was not built.
pub fn stand_in<T>() -> T {
    const {
        assert!(
            align_of::<T>() == 0,
            "this kernel was not compiled, because DOCS_RS is set and no compiler was found; \
             unset DOCS_RS to build a program"
        );
    }
    unreachable!("no type has an alignment of 0")
}

/// What a whole-bundle module's function takes, and nobody can make, for a kernel that cannot be launched.
#[derive(Debug)]
pub enum KernelNotSupported {}

/// Declares the first items where `global_asm!` is stable and runs, and the second ones elsewhere.
macro_rules! with_and_without_assembler {
    (if $condition:meta { $($with:item)* } else { $($without:item)* }) => {
        $(#[cfg($condition)] $with)*
        $(#[cfg(not($condition))] $without)*
    };
}

with_and_without_assembler! {
    if all(not(miri), any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")) {
        /// Defines `$symbol` as the bytes of the file `$path`, which is quoted for the assembler.
        #[doc(hidden)]
        #[macro_export]
        macro_rules! __define_bundle {
            ($symbol:literal, $path:literal) => {
                // A module, because the declaration may stand inside a function.
                mod bundle {
                    ::core::arch::global_asm!(
                        concat!(".ifndef ", $symbol),
                        $crate::__open_shared_section!($symbol),
                        ".balign 64",
                        concat!($symbol, ":"),
                        concat!(".incbin ", $path),
                        ".text",
                        ".endif",
                        options(raw),
                    );
                }
            };
        }

        /// The bytes that `__define_bundle` defined.
        #[doc(hidden)]
        #[macro_export]
        macro_rules! __bundle_bytes {
            ($symbol:literal, $len:literal, $path:literal) => {{
                // SAFETY: the symbol is `$len` read-only bytes; the hash in its name fixes both.
                unsafe extern "C" {
                    #[link_name = concat!("\u{1}", $symbol)]
                    safe static BYTES: [::core::primitive::u8; $len];
                }
                &BYTES
            }};
        }
    } else {
        /// Each declaration holds the bytes itself here.
        #[doc(hidden)]
        #[macro_export]
        macro_rules! __define_bundle {
            ($symbol:literal, $path:literal) => {};
        }

        /// The bytes of the file `$path`.
        #[doc(hidden)]
        #[macro_export]
        macro_rules! __bundle_bytes {
            ($symbol:literal, $len:literal, $path:literal) => {
                $crate::__private::include_bytes_aligned!(64, $path)
            };
        }
    }
}

/// ELF's directives for a section that the linker keeps once.
#[cfg(not(any(windows, target_vendor = "apple")))]
#[doc(hidden)]
#[macro_export]
#[rustfmt::skip]
macro_rules! __open_shared_section {
    ($symbol:literal) => {
        concat!(
            ".section .rodata.", $symbol, ",\"aG\",%progbits,", $symbol, ",comdat\n",
            ".weak ", $symbol, "\n.hidden ", $symbol,
        )
    };
}

/// COFF's directives for a section that the linker keeps once.
#[cfg(windows)]
#[doc(hidden)]
#[macro_export]
macro_rules! __open_shared_section {
    ($symbol:literal) => {
        concat!(
            ".section .rdata,\"dr\",discard,",
            $symbol,
            "\n.globl ",
            $symbol
        )
    };
}

/// Mach-O's directives for data that the linker keeps once.
#[cfg(target_vendor = "apple")]
#[doc(hidden)]
#[macro_export]
macro_rules! __open_shared_section {
    ($symbol:literal) => {
        concat!(
            ".const\n.private_extern ",
            $symbol,
            "\n.weak_definition ",
            $symbol
        )
    };
}
