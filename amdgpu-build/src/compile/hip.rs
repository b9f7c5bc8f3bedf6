//! What can go wrong with a HIP or CUDA source, beyond what clang's own message says.

use std::collections::BTreeSet;
use std::path::Path;

use super::part::Part;
use crate::cache::Inputs;
use crate::clang::diagnostics::Failure;
use crate::clang::session::Session;
use crate::config::Language;
use crate::error::{Result, bail, list};
use crate::toolchain::HipHeaders;

/// The starts of the names of the headers of NVIDIA's libraries.
const NVIDIA_HEADERS: &str = "cub/ thrust/ cutlass/ cute/ cuda/ cuda_ cooperative_groups/ mma.h \
     cublas cudnn cufft curand cusolver cusparse nccl nvToolsExt nvtx nvrtc";

/// Refuses a source that read the headers of two installations of HIP.
pub(super) fn check_one_release(part: &Part<'_>, inputs: &Inputs) -> Result<()> {
    let mut folders = BTreeSet::new();
    // Hundreds of headers are in a few folders.
    let mut parents: Vec<_> = inputs
        .read
        .keys()
        .filter_map(|path| Path::new(path).parent())
        .collect();
    parents.dedup_by(|a, b| a.as_os_str() == b.as_os_str());
    for parent in parents {
        let hip = parent.ancestors().find(|folder| folder.ends_with("hip"));
        folders.extend(hip.and_then(Path::parent));
    }
    let releases: Vec<_> = folders.into_iter().filter_map(HipHeaders::at).collect();
    if releases
        .iter()
        .any(|other| !other.is_release_of(&releases[0]))
    {
        bail!(
            Toolchain,
            "{} takes headers from {}, and releases cannot be mixed. Remove the `include` or \
             ROCM_PATH that names the older, or the `#include` of a header that only one has",
            part.name(),
            list(releases)
        );
    }
    Ok(())
}

/// Adds the cause to a failure that comes from a missing header or from PTX.
pub(super) fn explain(session: &Session, part: &Part<'_>, failure: &mut Failure) {
    let Failure::Rejected { text, .. } = &*failure else {
        return;
    };
    let lacks = |start: &str| {
        let mut lines = text.lines();
        lines.any(|line| line.contains(&format!("'{start}")) && line.ends_with("' file not found"))
    };
    let is_cuda = part.flags.language == Language::Cuda;
    let note = if !part.flags.language.is_hip() {
        return;
    } else if lacks("hip/") {
        match session.toolchain.hip_headers() {
            Err(cause) => cause.to_string(),
            Ok(headers) if headers.are_complete() => format!("the headers are those of {headers}"),
            Ok(headers) => format!(
                "{headers} lacks later headers; `cargo amdgpu setup` installs them, for clang 17 \
                 or later with no ROCM_PATH"
            ),
        }
    } else if lacks("cmath'") {
        "HIP needs a C++ library's headers; run `cargo amdgpu setup --force`, or install g++".into()
    } else if is_cuda && NVIDIA_HEADERS.split_whitespace().any(lacks) {
        "that header is of a library of NVIDIA's, or of a part of CUDA that AMD's GPUs lack. Use \
         ROCm's counterpart, such as hipCUB, rocThrust or rocWMMA, from a HIP source"
            .into()
    } else if is_cuda && (text.contains("' in asm") || text.contains("<inline asm>")) {
        "inline assembly in CUDA is PTX, which only NVIDIA's GPUs run. Write it in C++ under \
         `#ifdef __AMDGCN__`. If the source has another path, `.define(\"__CUDA_ARCH__\", \"610\")` \
         or `.language(Language::Hip)` may choose it"
            .into()
    } else if !is_cuda && lacks("cuda") {
        "that is a header of CUDA; name the file .cu, or use `.language(Language::Cuda)`".into()
    } else {
        return;
    };
    failure.add_line(&format!("note: {note}"));
}
