//! Borrowed host values with their type erased.

use std::borrow::Cow;
use std::marker::PhantomData;

use super::device_data::{DeviceData, ReadBack};
use crate::error::{Result, error};

/// Writes the values at the pointer into zeroed bytes of the same length.
type Store = unsafe fn(*const u8, &mut [u8]);

#[derive(Clone, Copy)]
pub(crate) struct HostValues<'a> {
    start: *mut u8,
    pub len: usize,
    /// For a type with padding, whose bytes must not be read as they lie.
    store: Option<Store>,
    writable: bool,
    borrow: PhantomData<&'a [u8]>,
}

/// # Safety
/// `values` points to as many `T` as fill `out`.
unsafe fn store<T: DeviceData>(values: *const u8, out: &mut [u8]) {
    for (index, out) in out.chunks_exact_mut(size_of::<T>().max(1)).enumerate() {
        // SAFETY: the caller's promise.
        unsafe { &*values.cast::<T>().add(index) }.store(out);
    }
}

impl<'a> HostValues<'a> {
    #[inline]
    pub fn new<T: DeviceData>(values: &'a [T]) -> Self {
        Self {
            start: values.as_ptr().cast_mut().cast(),
            len: size_of_val(values),
            store: T::PADDED.then_some(store::<T> as Store),
            writable: false,
            borrow: PhantomData,
        }
    }

    #[inline]
    pub fn new_mut<T: ReadBack>(values: &'a mut [T]) -> Self {
        let HostValues { len, store, .. } = HostValues::new(values);
        Self {
            start: values.as_mut_ptr().cast(),
            len,
            store,
            writable: true,
            borrow: PhantomData,
        }
    }

    /// Where `len` bytes of any value may be written, if this was borrowed mutably.
    pub fn destination(&self) -> Option<*mut u8> {
        self.writable.then_some(self.start)
    }

    /// Writes the values into `out`, which is `len` zeroed bytes.
    #[inline]
    pub fn store(&self, out: &mut [u8]) {
        assert!(out.len() == self.len);
        // SAFETY: the values are borrowed and fill `out`; without padding all bytes are initialised.
        unsafe {
            match (self.store, self.len) {
                (Some(store), _) => store(self.start, out),
                // The usual sizes, with no call to `memcpy`.
                (None, 4) => out.as_mut_ptr().copy_from_nonoverlapping(self.start, 4),
                (None, 8) => out.as_mut_ptr().copy_from_nonoverlapping(self.start, 8),
                (None, len) => out.as_mut_ptr().copy_from_nonoverlapping(self.start, len),
            }
        }
    }

    /// The bytes for the device, with zeros for padding.
    pub fn bytes(&self) -> Result<Cow<'_, [u8]>> {
        if self.store.is_none() {
            // SAFETY: the values are borrowed, and all their bytes are initialised.
            return Ok(unsafe { std::slice::from_raw_parts(self.start, self.len) }.into());
        }
        let mut bytes = with_capacity(self.len)?;
        bytes.resize(self.len, 0);
        self.store(&mut bytes);
        Ok(bytes.into())
    }
}

/// An empty vector with room for `len` values, or an error where `Vec` would abort.
pub(crate) fn with_capacity<T>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(len).map_err(|_| {
        error!(
            OutOfMemory,
            "the host has no room for {len} elements of {} bytes; copy a range at a time",
            size_of::<T>()
        )
    })?;
    Ok(values)
}
