/// A type with the same size, and its fields at the same offsets, on this target as on the GPU.
///
/// Numbers, arrays and pointers have the trait already. `assert_device_layout!` checks a struct and gives it the trait.
pub trait DeviceLayout: Sized {
    /// The alignment on the GPU. It may differ here, which matters only where it moves a field.
    const ALIGN: usize;
}

macro_rules! aligned_to_size {
    ($($number:ty),*) => {
        $(impl DeviceLayout for $number {
            const ALIGN: usize = core::mem::size_of::<Self>();
        })*
    };
}

aligned_to_size!(bool, char, u8, i8, u16, i16, u32, i32, u64, i64, u128, i128, f32, f64);
#[cfg(target_pointer_width = "64")]
aligned_to_size!(usize, isize);

#[cfg(target_pointer_width = "64")]
impl<T: DeviceLayout> DeviceLayout for *const T {
    const ALIGN: usize = 8;
}

#[cfg(target_pointer_width = "64")]
impl<T: DeviceLayout> DeviceLayout for *mut T {
    const ALIGN: usize = 8;
}

impl<T: DeviceLayout, const N: usize> DeviceLayout for [T; N] {
    const ALIGN: usize = T::ALIGN;
}

/// Lays out a `#[repr(C)]` struct as the GPU does, one field at a time.
#[doc(hidden)]
pub struct DeviceStruct {
    pub end: usize,
    pub align: usize,
}

impl DeviceStruct {
    /// Adds the field of `whole` that `field` points to. Fails with `complaint` if the GPU has it elsewhere.
    ///
    /// # Safety
    ///
    /// `field` points into `whole`.
    pub const unsafe fn with<S, F: DeviceLayout>(self, whole: *const S, field: *const F, complaint: &str) -> Self {
        let offset = self.end.next_multiple_of(F::ALIGN);
        let found = unsafe { field.cast::<u8>().offset_from(whole.cast()) };
        assert!(found as usize == offset, "{}", complaint);
        let align = if F::ALIGN > self.align { F::ALIGN } else { self.align };
        Self { end: offset + core::mem::size_of::<F>(), align }
    }
}

/// Fails the build unless a `#[repr(C)]` struct has the same layout on this target as on the GPU.
///
/// Name every field in order: `assert_device_layout!(Params { count, total })`, or `Pair<i128> { 0, 1 }`.
/// A struct that it holds or points to needs its own assertion.
macro_rules! assert_device_layout {
    ($name:ty { $($field:tt),+ $(,)? }) => {
        impl $crate::ptxshim::DeviceLayout for $name {
            const ALIGN: usize = {
                // Does not compile if a field is left out.
                let _ = |whole: Self| Self { $($field: whole.$field),+ };
                let whole = core::mem::MaybeUninit::<Self>::uninit();
                let whole = whole.as_ptr();
                // Starting from this target's alignment keeps a `#[repr(align)]`.
                let device = $crate::ptxshim::DeviceStruct { end: 0, align: core::mem::align_of::<Self>() };
                $(let device = unsafe {
                    let complaint = concat!(
                        "`", stringify!($name), ".", stringify!($field), "` is at another offset here than on the GPU; ",
                        "make the struct #[repr(C)], and write out the padding before the field",
                    );
                    device.with(whole, core::ptr::addr_of!((*whole).$field), complaint)
                };)+
                let complaint = concat!(
                    "`", stringify!($name), "` has another size here than on the GPU; write out the padding at its end",
                );
                assert!(device.end.next_multiple_of(device.align) == core::mem::size_of::<Self>(), "{}", complaint);
                device.align
            };
        }
        const _: usize = <$name as $crate::ptxshim::DeviceLayout>::ALIGN;
    };
}
pub(crate) use assert_device_layout;
