//! Defines the C functions that inkwell links against as jumps into a library that is chosen at run time.

use inkwell::llvm_sys::support;
use inkwell::targets::{InitializationConfig, Target};
use std::ffi::{CString, c_void};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

/// A jump leaves the arguments where they are, so no signature has to be repeated here.
macro_rules! forward {
    ($($name:ident)*) => {
        $(
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            extern "C" fn $name() {
                #[cfg(target_arch = "x86_64")]
                std::arch::naked_asm!("jmp qword ptr [rip + {}]", sym slots::$name);
                #[cfg(target_arch = "aarch64")]
                std::arch::naked_asm!("adrp x16, {0}", "ldr x16, [x16, :lo12:{0}]", "br x16", sym slots::$name);
            }
        )*

        #[allow(non_upper_case_globals)]
        mod slots {
            use super::*;
            $(pub static $name: AtomicPtr<c_void> = AtomicPtr::new({
                extern "C" fn missing() {
                    eprintln!("LLVM ERROR: this LLVM is too old or too new: it has no {}", stringify!($name));
                    std::process::exit(1);
                }
                missing as *mut c_void
            });)*
        }

        static SLOTS: &[(&str, &AtomicPtr<c_void>)] = &[$((stringify!($name), &slots::$name)),*];
    };
}

// The linker names any that is missing here.
forward! {
    LLVMABIAlignmentOfType LLVMABISizeOfType LLVMAddAttributeAtIndex LLVMAddCallSiteAttribute LLVMAddFunction
    LLVMAddGlobalInAddressSpace LLVMAddIncoming LLVMAddNamedMetadataOperand LLVMAliasGetAliasee
    LLVMAppendExistingBasicBlock LLVMArrayType LLVMBasicBlockAsValue LLVMBuildAlloca LLVMBuildBinOp LLVMBuildCall2
    LLVMBuildCast LLVMBuildExtractElement LLVMBuildExtractValue LLVMBuildFCmp LLVMBuildFNeg LLVMBuildFreeze
    LLVMBuildGEP2 LLVMBuildICmp LLVMBuildInsertElement LLVMBuildInsertValue LLVMBuildLoad2 LLVMBuildMemCpy LLVMBuildPhi
    LLVMBuildSelect LLVMBuildStore LLVMBuildUnreachable LLVMCanValueUseFastMathFlags LLVMCloneModule LLVMConstArray
    LLVMConstInt LLVMConstIntGetSExtValue LLVMConstIntOfArbitraryPrecision LLVMConstNull LLVMConstReal LLVMConstRealGetDouble
    LLVMConstStringInContext LLVMConstStructInContext LLVMContextCreate LLVMContextDispose
    LLVMContextSetDiagnosticHandler LLVMContextSetOpaquePointers LLVMCopyStringRepOfTargetData LLVMCountIncoming
    LLVMCountParamTypes LLVMCountParams LLVMCountStructElementTypes LLVMCreateBuilderInContext LLVMCreateEnumAttribute
    LLVMCreateMemoryBufferWithMemoryRangeCopy LLVMCreateMessage LLVMCreatePassBuilderOptions LLVMCreateStringAttribute
    LLVMCreateTargetData LLVMCreateTargetDataLayout LLVMCreateTargetMachine LLVMCreateTypeAttribute LLVMDeleteBasicBlock
    LLVMDeleteFunction LLVMDeleteGlobal LLVMDeleteInstruction LLVMDisposeBuilder LLVMDisposeErrorMessage
    LLVMDisposeExecutionEngine LLVMDisposeMemoryBuffer LLVMDisposeMessage LLVMDisposeModule
    LLVMDisposePassBuilderOptions LLVMDisposeTargetData LLVMDisposeTargetMachine LLVMDisposeValueMetadataEntries
    LLVMFloatTypeInContext LLVMFunctionType LLVMGetAlignment LLVMGetAllocatedType LLVMGetArrayLength LLVMGetAsString
    LLVMGetAttributeCountAtIndex LLVMGetAttributesAtIndex LLVMGetBasicBlockParent LLVMGetBasicBlockTerminator
    LLVMGetBitcodeModuleInContext2 LLVMGetBufferSize LLVMGetBufferStart LLVMGetCallSiteAttributeCount
    LLVMGetCallSiteAttributes LLVMGetCallSiteEnumAttribute LLVMGetCallSiteStringAttribute LLVMGetCalledFunctionType
    LLVMGetCalledValue LLVMGetComdat LLVMGetConstOpcode LLVMGetDataLayoutStr LLVMGetDebugLocFilename LLVMGetDebugLocLine
    LLVMGetDefaultTargetTriple LLVMGetDiagInfoDescription LLVMGetDiagInfoSeverity LLVMGetElementType
    LLVMGetEnumAttributeAtIndex LLVMGetEnumAttributeKind LLVMGetEnumAttributeKindForName LLVMGetEnumAttributeValue
    LLVMGetErrorMessage LLVMGetFCmpPredicate LLVMGetFastMathFlags LLVMGetFirstBasicBlock LLVMGetFirstFunction
    LLVMGetFirstGlobal LLVMGetFirstGlobalAlias LLVMGetFirstInstruction LLVMGetFirstUse LLVMGetFunctionCallConv
    LLVMGetGEPSourceElementType LLVMGetICmpPredicate LLVMGetIncomingBlock LLVMGetIncomingValue LLVMGetIndices
    LLVMGetInitializer LLVMGetInlineAsm LLVMGetInstructionCallConv LLVMGetInstructionOpcode LLVMGetInstructionParent
    LLVMGetIntTypeWidth LLVMGetIntrinsicDeclaration LLVMGetIntrinsicID LLVMGetLinkage LLVMGetMDKindIDInContext
    LLVMGetMDNodeNumOperands LLVMGetMDNodeOperands LLVMGetMDString LLVMGetMaskValue LLVMGetMetadata LLVMGetModuleContext
    LLVMGetModuleDataLayout LLVMGetModuleFlag LLVMGetNamedFunction LLVMGetNamedGlobal LLVMGetNamedGlobalAlias
    LLVMGetNamedMetadataNumOperands LLVMGetNamedMetadataOperands LLVMGetNextBasicBlock LLVMGetNextFunction
    LLVMGetNextGlobal LLVMGetNextGlobalAlias LLVMGetNextInstruction LLVMGetNextUse LLVMGetNumArgOperands
    LLVMGetNumIndices LLVMGetNumMaskElements LLVMGetNumOperands LLVMGetNumSuccessors LLVMGetOperand LLVMGetOrdering
    LLVMGetParam LLVMGetParamParent LLVMGetPointerAddressSpace LLVMGetPreviousInstruction LLVMGetReturnType
    LLVMGetSection LLVMGetStringAttributeAtIndex LLVMGetStringAttributeKind LLVMGetStringAttributeValue LLVMGetSuccessor
    LLVMGetTarget LLVMGetTargetFromTriple LLVMGetTypeAttributeValue LLVMGetTypeContext LLVMGetTypeKind LLVMGetUndef
    LLVMGetUnnamedAddress LLVMGetUser LLVMGetValueName2 LLVMGetVectorSize LLVMGetVisibility LLVMGetVolatile
    LLVMGlobalCopyAllMetadata LLVMGlobalGetValueType LLVMGlobalSetMetadata LLVMInitializeNVPTXAsmPrinter
    LLVMInitializeNVPTXTarget LLVMInitializeNVPTXTargetInfo LLVMInitializeNVPTXTargetMC LLVMInstructionClone
    LLVMInstructionEraseFromParent LLVMInstructionGetDebugLoc LLVMInt32TypeInContext LLVMInt64TypeInContext
    LLVMInt8TypeInContext LLVMIntTypeInContext LLVMIntrinsicGetName LLVMIntrinsicGetType LLVMIntrinsicIsOverloaded
    LLVMIsAArgument LLVMIsAConstant LLVMIsAConstantDataSequential LLVMIsAConstantExpr LLVMIsAConstantFP
    LLVMIsAConstantInt LLVMIsAExtractValueInst LLVMIsAFunction LLVMIsAGlobalAlias LLVMIsAGlobalValue
    LLVMIsAGlobalVariable LLVMIsAInlineAsm LLVMIsAInstruction LLVMIsAMDNode LLVMIsAMDString LLVMIsDeclaration
    LLVMIsExternallyInitialized LLVMIsFunctionVarArg LLVMIsGlobalConstant LLVMIsLiteralStruct LLVMIsNull
    LLVMIsPackedStruct LLVMIsStringAttribute LLVMIsThreadLocal LLVMIsTypeAttribute LLVMIsUndef LLVMLinkModules2
    LLVMLookupIntrinsicID LLVMMDNodeInContext2 LLVMMDStringInContext2 LLVMMetadataAsValue
    LLVMModuleCreateWithNameInContext LLVMOffsetOfElement LLVMParseCommandLineOptions LLVMParseIRInContext2
    LLVMPointerType LLVMPositionBuilderBefore LLVMPreferredAlignmentOfGlobal LLVMPrintModuleToString
    LLVMPrintTypeToString LLVMPrintValueToString LLVMRemoveBasicBlockFromParent LLVMRemoveCallSiteEnumAttribute
    LLVMRemoveCallSiteStringAttribute LLVMRemoveEnumAttributeAtIndex LLVMRemoveStringAttributeAtIndex
    LLVMReplaceAllUsesWith LLVMRunPasses LLVMSetAlignment LLVMSetComdat LLVMSetCurrentDebugLocation2 LLVMSetDataLayout
    LLVMSetExternallyInitialized LLVMSetFastMathFlags LLVMSetFunctionCallConv LLVMSetGlobalConstant LLVMSetInitializer
    LLVMSetInstructionCallConv LLVMSetLinkage LLVMSetMetadata LLVMSetOperand LLVMSetOrdering LLVMSetSection
    LLVMSetTarget LLVMSetTargetMachineAsmVerbosity LLVMSetThreadLocal LLVMSetUnnamedAddress LLVMSetValueName2
    LLVMSetVisibility LLVMSetVolatile LLVMSizeOfTypeInBits LLVMStoreSizeOfType LLVMStripModuleDebugInfo
    LLVMStructCreateNamed LLVMStructGetTypeAtIndex LLVMStructTypeInContext LLVMTargetMachineEmitToMemoryBuffer
    LLVMTypeOf LLVMValueAsMetadata LLVMValueMetadataEntriesGetKind LLVMValueMetadataEntriesGetMetadata LLVMVectorType
    LLVMVerifyModule LLVMWriteBitcodeToMemoryBuffer
}

extern "C" fn do_nothing() {}

static LIBRARY: OnceLock<libloading::Library> = OnceLock::new();

/// `T` must be the type of that function.
pub(super) unsafe fn symbol<T: Copy>(name: &str) -> Option<T> {
    unsafe { LIBRARY.get()?.get::<T>(name) }.ok().map(|symbol| *symbol)
}

/// Opens the library for the life of the process. The error completes "the library …".
pub fn load(path: &Path) -> Result<(), String> {
    // SAFETY: this runs the library's initialisers, in a process whose only job is to host it.
    let library = unsafe { libloading::Library::new(path) }.map_err(|error| {
        format!(
            "cannot be loaded: {}",
            std::error::Error::source(&error).map_or(error.to_string(), |cause| cause.to_string())
        )
    })?;
    LIBRARY.get_or_init(|| library);
    // SAFETY: only the address is read.
    let find = |name: &str| unsafe { symbol::<*mut c_void>(name) };
    find("LLVMContextCreate").ok_or("is not LLVM: it has no C API")?;
    find("LLVMInitializeNVPTXTarget").ok_or("is an LLVM built without the NVPTX target")?;
    for (name, slot) in SLOTS {
        let address = match *name {
            // inkwell does not free the buffer, so prefer the older function, which takes ownership of it.
            "LLVMParseIRInContext2" => find("LLVMParseIRInContext").or_else(|| find(name)),
            // Only LLVM 15 and 16 have both typed and opaque pointers.
            "LLVMContextSetOpaquePointers" => find(name).or(Some(do_nothing as *mut c_void)),
            _ => find(name),
        };
        address.into_iter().for_each(|address| slot.store(address, Ordering::Relaxed));
    }
    Target::initialize_nvptx(&InitializationConfig::default());
    // Enough of this machine's own target to know its data layout, if the library has it.
    let host = if cfg!(target_arch = "aarch64") { "AArch64" } else { "X86" };
    for part in ["TargetInfo", "Target", "TargetMC"] {
        // SAFETY: each is a function without parameters or a result.
        if let Some(initialise) = unsafe { symbol::<extern "C" fn()>(&format!("LLVMInitialize{host}{part}")) } {
            initialise();
        }
    }
    Ok(())
}

/// Sets options as on `opt`'s command line, for the whole process. LLVM prints any complaint to standard error.
pub fn set_options(options: &[String]) {
    let words = ["ptxshim"].into_iter().chain(options.iter().map(String::as_str));
    let owned: Vec<CString> = words.filter_map(|word| CString::new(word).ok()).collect();
    let pointers: Vec<_> = owned.iter().map(|word| word.as_ptr()).collect();
    // SAFETY: the array holds that many live strings.
    unsafe { support::LLVMParseCommandLineOptions(pointers.len() as i32, pointers.as_ptr(), c"".as_ptr()) };
}
