//! Stand-ins for the receivers of the standard methods that wrap in a release build.
//!
//! In a condition, `w.pow(2)` becomes `Receiver(w, &lost).integer().pow(2)`, and `lost` is then
//! tested. A receiver of any other type comes back as it is, so its own method is called.

use std::cell::Cell;

/// A method's receiver, and the flag to set if the result does not fit.
#[derive(Debug)]
pub struct Receiver<'a, T>(pub T, pub &'a Cell<bool>);

/// What a [`Receiver`] falls back to.
#[allow(missing_docs, reason = "each gives the value as it is")]
pub trait OtherReceiver<T> {
    fn integer(self) -> T;
    fn terms(self, identity: i128, step: Step) -> T;
}

impl<T> OtherReceiver<T> for Receiver<'_, T> {
    fn integer(self) -> T {
        self.0
    }

    fn terms(self, _: i128, _: Step) -> T {
        self.0
    }
}

/// A checked operator.
type Step = fn(i128, i128) -> Option<i128>;

/// A built-in integer, or a reference to one.
pub trait Integer: Copy {
    /// The integer's type.
    type Value: TryFrom<i128> + TryInto<i128> + Default;

    /// The integer.
    fn value(self) -> Self::Value;
}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        impl Integer for $ty {
            type Value = Self;

            #[inline]
            fn value(self) -> Self {
                self
            }
        }
    )*};
}

integers!(i8 u8 i16 u16 i32 u32 i64 u64 isize usize i128 u128);

impl<T: Integer> Integer for &T {
    type Value = T::Value;

    fn value(self) -> T::Value {
        T::value(*self)
    }
}

#[allow(missing_docs, reason = "each is the method of the same name")]
impl<T: Integer> Receiver<'_, T> {
    /// Itself, for the methods below.
    pub fn integer(self) -> Self {
        self
    }

    pub fn pow(self, exponent: u32) -> T::Value {
        self.apply(|value| value.checked_pow(exponent))
    }

    pub fn abs(self) -> T::Value {
        self.apply(i128::checked_abs)
    }

    pub fn next_power_of_two(self) -> T::Value {
        self.apply(|value| {
            let power = u128::try_from(value).ok()?.checked_next_power_of_two()?;
            power.try_into().ok()
        })
    }

    pub fn next_multiple_of(self, step: T::Value) -> T::Value {
        self.apply(|value| {
            let step: i128 = step.try_into().ok()?;
            value.checked_add(value.checked_neg()?.checked_rem_euclid(step)?)
        })
    }

    fn apply(self, method: impl FnOnce(i128) -> Option<i128>) -> T::Value {
        let exact = self.0.value().try_into().ok().and_then(method);
        let result = exact.and_then(|exact| exact.try_into().ok());
        self.1.set(result.is_none());
        result.unwrap_or_default()
    }
}

impl<I: Iterator<Item: Integer>> Receiver<'_, I> {
    /// The items, up to one with which their sum or product does not fit their type.
    pub fn terms(self, identity: i128, step: Step) -> impl Iterator<Item = I::Item> {
        let Self(items, lost) = self;
        items.scan(identity, move |total, item| {
            let next = item.value().try_into().ok();
            let next = next.and_then(|value| step(*total, value));
            let next = next.filter(|&next| <I::Item as Integer>::Value::try_from(next).is_ok());
            lost.set(lost.get() || next.is_none());
            *total = next?;
            Some(item)
        })
    }
}
