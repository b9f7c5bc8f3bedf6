//! Target IDs, code objects, offload bundles and kernel signatures for AMD GPUs.
