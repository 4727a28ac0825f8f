//! The C API's numbers for opcodes and comparisons. Releases add and drop members, so these are not Rust enums.

/// An `LLVMOpcode`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Opcode(u32);

macro_rules! opcodes {
    ($($constant:ident = $number:literal $name:literal,)*) => {
        impl Opcode {
            $(pub const $constant: Self = Self($number);)*

            /// Returns the opcode's keyword in IR text, if it is among the constants of this type.
            pub fn name(self) -> Option<&'static str> {
                match self {
                    $(Self::$constant => Some($name),)*
                    _ => None,
                }
            }
        }
    };
}

opcodes! {
    RET = 1 "ret", SWITCH = 3 "switch", UNREACHABLE = 7 "unreachable",
    ADD = 8 "add", FADD = 9 "fadd", SUB = 10 "sub", FSUB = 11 "fsub", MUL = 12 "mul", FMUL = 13 "fmul",
    UDIV = 14 "udiv", SDIV = 15 "sdiv", FDIV = 16 "fdiv", UREM = 17 "urem", SREM = 18 "srem", FREM = 19 "frem",
    SHL = 20 "shl", LSHR = 21 "lshr", ASHR = 22 "ashr", AND = 23 "and", OR = 24 "or", XOR = 25 "xor",
    ALLOCA = 26 "alloca", LOAD = 27 "load", STORE = 28 "store", GET_ELEMENT_PTR = 29 "getelementptr",
    TRUNC = 30 "trunc", ZEXT = 31 "zext", SEXT = 32 "sext", FP_TO_UI = 33 "fptoui", FP_TO_SI = 34 "fptosi",
    UI_TO_FP = 35 "uitofp", SI_TO_FP = 36 "sitofp", FP_TRUNC = 37 "fptrunc", FP_EXT = 38 "fpext",
    PTR_TO_INT = 39 "ptrtoint", INT_TO_PTR = 40 "inttoptr", BIT_CAST = 41 "bitcast",
    ICMP = 42 "icmp", FCMP = 43 "fcmp", PHI = 44 "phi", CALL = 45 "call", SELECT = 46 "select",
    VA_ARG = 49 "va_arg",
    EXTRACT_ELEMENT = 50 "extractelement", INSERT_ELEMENT = 51 "insertelement", SHUFFLE_VECTOR = 52 "shufflevector",
    EXTRACT_VALUE = 53 "extractvalue", INSERT_VALUE = 54 "insertvalue",
    FENCE = 55 "fence", ATOMIC_CMP_XCHG = 56 "cmpxchg", ATOMIC_RMW = 57 "atomicrmw",
    ADDR_SPACE_CAST = 60 "addrspacecast", FNEG = 66 "fneg", FREEZE = 68 "freeze",
}

impl Opcode {
    pub fn is_binary(self) -> bool {
        (Self::ADD.0..=Self::XOR.0).contains(&self.0)
    }

    pub fn is_cast(self) -> bool {
        (Self::TRUNC.0..=Self::BIT_CAST.0).contains(&self.0) || self == Self::ADDR_SPACE_CAST
    }

    pub fn is_integer_division(self) -> bool {
        matches!(self, Self::UDIV | Self::SDIV | Self::UREM | Self::SREM)
    }

    /// Whether the instruction computes with floating-point numbers, or converts to or from them.
    pub fn is_floating_point(self) -> bool {
        matches!(self, Self::FADD | Self::FSUB | Self::FMUL | Self::FDIV | Self::FREM | Self::FCMP | Self::FNEG)
            || (Self::FP_TO_UI.0..=Self::FP_EXT.0).contains(&self.0)
    }

    /// Whether each lane of the result depends only on the same lane of the operands.
    pub fn is_lane_wise(self) -> bool {
        self.is_binary()
            || (self.is_cast() && self != Self::BIT_CAST)
            || matches!(
                self,
                Self::ICMP | Self::FCMP | Self::FNEG | Self::SELECT | Self::FREEZE | Self::GET_ELEMENT_PTR
            )
    }
}

/// An `LLVMIntPredicate` or an `LLVMRealPredicate`, whose numbers do not overlap.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Predicate(u32);

impl Predicate {
    pub const ORDERED_GE: Self = Self(3);
    pub const ORDERED_LE: Self = Self(5);
    pub const UNORDERED: Self = Self(8);
    pub const EQ: Self = Self(32);
    pub const NE: Self = Self(33);
    pub const UGT: Self = Self(34);
    pub const ULT: Self = Self(36);
    pub const SGT: Self = Self(38);
    pub const SLT: Self = Self(40);

    pub fn is_for_floats(self) -> bool {
        self.0 < Self::EQ.0
    }

    pub fn is_signed(self) -> bool {
        self.0 >= Self::SGT.0
    }

    /// Returns the keyword of a floating-point predicate, such as `oeq`.
    pub fn float_name(self) -> Option<&'static str> {
        let names = "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true";
        names.split(' ').nth(self.0 as usize)
    }
}
