//! The description of a launch.

use super::{Buffer, Element, ElementType};

/// A kernel's argument, a field of a struct, or a variable's value.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Argument {
    /// A pointer to a buffer. A buffer with no name is called by its place, such as `arg0`, or `arg1.0` in a struct.
    Buffer {
        /// The name in reports and in the results.
        name: Option<String>,
        /// What the buffer holds at the start.
        contents: Buffer,
    },
    /// A pointer into a buffer that an earlier argument gives, or into one of [`Launch::buffers`].
    Pointer {
        /// The name of that buffer.
        buffer: String,
        /// The distance from the buffer's start, in elements.
        offset: usize,
    },
    /// A number or an array that is passed by value.
    Value(Buffer),
    /// A struct that is passed by value. Its fields are laid out as in C.
    Struct(Vec<Argument>),
    /// A `CUtensorMap` that is passed by value, and covers a whole buffer. Elements outside the buffer read as zeros.
    TensorMap {
        /// The buffer, or a pointer to the start of an earlier one.
        tensor: Box<Argument>,
        /// The shape of what one copy moves, outermost dimension first.
        box_shape: Vec<u32>,
        /// The bytes that the swizzle spans: 32, 64 or 128, or 0 for none.
        swizzle: u32,
    },
}

impl Argument {
    /// A pointer to a buffer that has a name.
    pub fn named(name: impl Into<String>, contents: Buffer) -> Self {
        Self::Buffer { name: Some(name.into()), contents }
    }

    fn buffer_names(&self, place: String) -> Vec<String> {
        match self {
            Self::Buffer { name, .. } => vec![name.clone().unwrap_or(place)],
            Self::Struct(fields) => {
                fields.iter().enumerate().flat_map(|(index, it)| it.buffer_names(format!("{place}.{index}"))).collect()
            }
            Self::TensorMap { tensor, .. } => tensor.buffer_names(place),
            Self::Pointer { .. } | Self::Value(_) => Vec::new(),
        }
    }
}

impl From<Buffer> for Argument {
    fn from(contents: Buffer) -> Self {
        Self::Buffer { name: None, contents }
    }
}

impl<T: Element> From<T> for Argument {
    fn from(value: T) -> Self {
        Self::Value(Buffer::of(&[value]))
    }
}

/// What [`Session::launch`](crate::Session::launch) is to run. Each shape has the sizes along x, y and z.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Launch {
    /// The kernel's symbol, or its name in the source. With `None`, the module must have only one kernel.
    pub kernel: Option<String>,
    /// The number of blocks in the grid.
    pub grid: [u32; 3],
    /// The number of threads in a block. With `None`, the kernel must require one with `.reqntid`.
    pub block: Option<[u32; 3]>,
    /// The number of blocks in a cluster. With `None`, it is what the kernel requires, if anything.
    pub cluster: Option<[u32; 3]>,
    /// The bytes of dynamic shared memory that each block gets.
    pub dynamic_shared: u32,
    /// Buffers that no argument brings, each with its name. Arguments may point anywhere into them.
    pub buffers: Vec<(String, Buffer)>,
    /// One argument for each of the kernel's parameters.
    pub arguments: Vec<Argument>,
    /// The values that global and constant variables start with, by name. A value may be shorter than its variable.
    pub variables: Vec<(String, Argument)>,
    /// The variables that are among the results, each with the type of its elements.
    pub read_variables: Vec<(String, ElementType)>,
    /// How many instructions all threads together may execute.
    pub max_steps: u64,
}

impl Launch {
    /// The default of [`max_steps`](Self::max_steps).
    pub const MAX_STEPS: u64 = 2_000_000_000;

    /// A launch of one of the module's kernels with a grid of one dimension.
    pub fn new(kernel: impl Into<String>, blocks: u32, threads: u32, arguments: Vec<Argument>) -> Self {
        let (grid, block) = ([blocks, 1, 1], Some([threads, 1, 1]));
        Self { kernel: Some(kernel.into()), grid, block, arguments, ..Self::default() }
    }

    /// The names of all the buffers, with those that the arguments and the variables' values bring.
    pub(crate) fn buffer_names(&self) -> Vec<String> {
        let arguments =
            self.arguments.iter().enumerate().flat_map(|(index, it)| it.buffer_names(format!("arg{index}")));
        let own = self.buffers.iter().map(|(name, _)| name.clone());
        own.chain(arguments)
            .chain(self.variables.iter().flat_map(|(name, value)| value.buffer_names(name.clone())))
            .collect()
    }
}

impl Default for Launch {
    fn default() -> Self {
        Self {
            kernel: None,
            grid: [1; 3],
            block: None,
            cluster: None,
            dynamic_shared: 0,
            buffers: Vec::new(),
            arguments: Vec::new(),
            variables: Vec::new(),
            read_variables: Vec::new(),
            max_steps: Self::MAX_STEPS,
        }
    }
}
