//! PTX cannot state a shared variable's initial value, so the threads of a block store it together and then wait at a
//! barrier. This finds what they have stored by then, which a thread that runs alone may rely on.

use super::geometry::Geometry;
use super::input::{Input, Style};
use super::run::Entry;
use super::variables::Variables;
use crate::execution::machine::{Byte, Environment, Fill, Memory, Object, Objects, Opacity, Space, Word};
use itertools::iproduct;
use std::rc::Rc;

/// The most steps that storing one byte of an initial value may take, and those for the rest of a thread's prologue.
const STEPS_PER_BYTE: u64 = 16;
const STEPS_PER_THREAD: u64 = 2_000;

/// The limit on the size of a shared variable, which is more than any GPU has.
const LARGEST_SHARED: u64 = 1 << 20;

/// The most steps that storing all initial values may take.
pub fn most_steps(variables: &Variables) -> u64 {
    STEPS_PER_BYTE * variables.bytes_set_by_kernels.min(LARGEST_SHARED)
}

/// One thread of a block, which halts where it would meet the others.
struct UntilBarrier<'a> {
    geometry: Geometry<'a>,
    index: [u64; 3],
}

impl Environment for UntilBarrier<'_> {
    fn special_register(&mut self, name: &str) -> Word {
        let axis = ["tid.x", "tid.y", "tid.z"].iter().position(|it| *it == name);
        Word::exact(axis.map_or_else(|| self.geometry.register(name), |axis| self.index[axis]))
    }

    fn opaque(&mut self, _: &str, _: Opacity, _: &[Word], _: &mut [Word]) -> bool {
        false
    }

    fn guessed(&mut self) {}
}

impl Entry<'_> {
    /// The PTX's objects as the kernel's prologue leaves them.
    pub fn objects_after_prologue(&self) -> Rc<Objects> {
        let variables = self.pair.variables;
        if variables.bytes_set_by_kernels == 0 || !self.signature.is_kernel {
            return variables.compiled_objects.clone();
        }
        let input = Input::new(0, Style::Small, Rc::default());
        let geometry = Geometry { input: &input, bounds: self.bounds };
        let mut memory = Memory::new(variables.compiled_objects.clone(), 2 * LARGEST_SHARED, Rc::new(|_| 0));
        let [width, height, depth] = ["ntid.x", "ntid.y", "ntid.z"].map(|name| geometry.register(name));
        let mut steps = most_steps(variables);
        for (x, y, z) in iproduct!(0..width, 0..height, 0..depth) {
            steps += STEPS_PER_THREAD;
            // The kernel gets no arguments, so it may well fault once the prologue is over.
            let thread = &mut UntilBarrier { geometry, index: [x, y, z] };
            let _ = self.pair.compiled.run_alone(self.name, &[], &mut memory, thread, &mut steps);
        }

        let stated = Memory::new(variables.first_layout().objects.clone(), 0, Rc::new(|_| 0));
        // A store of any other value than the initial one comes from the kernel's own code. It is hidden, since the
        // IR's single thread does not see other threads' stores either.
        let byte = |address: u64| match (memory.load(address, 1), stated.load(address, 1)) {
            (Ok(stored), Ok(initial)) if stored.bits != initial.bits => Byte::garbage(address),
            (stored, _) => stored.map_or(Byte::garbage(address), |word| word.byte(0)),
        };
        let filled = |object: &Object| match (Space::of(object.start), &object.fill) {
            (Space::Shared, Fill::Undefined) if object.size <= LARGEST_SHARED => {
                Object { fill: Fill::Data((object.start..object.end()).map(byte).collect()), ..object.clone() }
            }
            _ => object.clone(),
        };
        Rc::new(variables.compiled_objects.iter().map(filled).collect())
    }
}
