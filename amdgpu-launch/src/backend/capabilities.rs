//! What a back end can do on a device. The layers above ask this, and never which back end it is.

#[derive(Clone, Copy, Debug)]
pub(crate) struct Capabilities {
    /// Whether it serves a kernel's calls to the host, such as HIP's `malloc`.
    pub answers_host_calls: bool,
    /// Whether it stops a kernel that leaves its memory, with an error that harms nothing else.
    pub checks_bounds: bool,
    /// Whether a launch is done when its call returns.
    pub is_immediate: bool,
    /// Whether freeing memory waits for all work on the device.
    pub free_waits: bool,
    /// Whether its loader sets up `__managed__` variables.
    pub has_managed_variables: bool,
    /// The most scratch for a kernel with a dynamic stack, if that is less than the hardware's.
    pub max_dynamic_stack: Option<u32>,
}
