//! Defines the C functions that inkwell links against as jumps into a library that is chosen at run time.
//!
//! This is a module of the `ptxshim` program and of the unit tests, and not of the library, whose callers may link an
//! LLVM of their own.

use std::ffi::c_void;
use std::sync::atomic::AtomicPtr;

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

        /// Each function's name, with the address that its trampoline jumps to.
        pub static SLOTS: &[(&str, &AtomicPtr<c_void>)] = &[$((stringify!($name), &slots::$name)),*];
    };
}

// The linker reports any function that is missing from this list.
forward! {
    LLVMABIAlignmentOfType LLVMABISizeOfType LLVMAddAttributeAtIndex LLVMAddCallSiteAttribute LLVMAddFunction
    LLVMAddGlobalInAddressSpace LLVMAddIncoming LLVMAddNamedMetadataOperand LLVMAppendExistingBasicBlock
    LLVMBasicBlockAsValue LLVMBuildAlloca LLVMBuildBinOp LLVMBuildCall2 LLVMBuildCast LLVMBuildExtractElement
    LLVMBuildExtractValue LLVMBuildFCmp LLVMBuildFNeg LLVMBuildFreeze LLVMBuildGEP2 LLVMBuildICmp LLVMBuildInsertElement
    LLVMBuildInsertValue LLVMBuildLoad2 LLVMBuildMemCpy LLVMBuildPhi LLVMBuildSelect LLVMBuildStore LLVMBuildUnreachable
    LLVMCanValueUseFastMathFlags LLVMConstArray LLVMConstInt LLVMConstIntGetSExtValue LLVMConstIntOfArbitraryPrecision
    LLVMConstNull LLVMConstReal LLVMConstRealGetDouble LLVMConstStringInContext LLVMConstStructInContext
    LLVMContextCreate LLVMContextDispose LLVMContextSetDiagnosticHandler LLVMContextSetOpaquePointers
    LLVMCopyStringRepOfTargetData LLVMCountIncoming LLVMCountParamTypes LLVMCountParams LLVMCountStructElementTypes
    LLVMCreateBuilderInContext LLVMCreateEnumAttribute LLVMCreateMemoryBufferWithMemoryRangeCopy LLVMCreateMessage
    LLVMCreatePassBuilderOptions LLVMCreateStringAttribute LLVMCreateTargetData LLVMCreateTargetDataLayout
    LLVMCreateTargetMachine LLVMCreateTypeAttribute LLVMDeleteFunction LLVMDeleteGlobal LLVMDeleteInstruction
    LLVMDisposeBuilder LLVMDisposeErrorMessage LLVMDisposeExecutionEngine LLVMDisposeMemoryBuffer LLVMDisposeMessage
    LLVMDisposeModule LLVMDisposePassBuilderOptions LLVMDisposeTargetData LLVMDisposeTargetMachine
    LLVMDisposeValueMetadataEntries LLVMFloatTypeInContext LLVMFunctionType LLVMGetAlignment LLVMGetAllocatedType
    LLVMGetArrayLength LLVMGetAsString LLVMGetAttributeCountAtIndex LLVMGetAttributesAtIndex LLVMGetBasicBlockParent
    LLVMGetBasicBlockTerminator LLVMGetBitcodeModuleInContext2 LLVMGetBufferSize LLVMGetBufferStart
    LLVMGetCallSiteAttributeCount LLVMGetCallSiteAttributes LLVMGetCallSiteEnumAttribute LLVMGetCallSiteStringAttribute
    LLVMGetCalledFunctionType LLVMGetCalledValue LLVMGetConstOpcode LLVMGetDataLayoutStr LLVMGetDebugLocFilename
    LLVMGetDebugLocLine LLVMGetDefaultTargetTriple LLVMGetDiagInfoDescription LLVMGetDiagInfoSeverity LLVMGetElementType
    LLVMGetEnumAttributeAtIndex LLVMGetEnumAttributeKind LLVMGetEnumAttributeKindForName LLVMGetEnumAttributeValue
    LLVMGetErrorMessage LLVMGetFCmpPredicate LLVMGetFastMathFlags LLVMGetFirstBasicBlock LLVMGetFirstFunction
    LLVMGetFirstGlobal LLVMGetFirstGlobalAlias LLVMGetFirstInstruction LLVMGetFirstUse LLVMGetFunctionCallConv
    LLVMGetGEPSourceElementType LLVMGetICmpPredicate LLVMGetIncomingBlock LLVMGetIncomingValue LLVMGetIndices
    LLVMGetInitializer LLVMGetInlineAsm LLVMGetInstructionCallConv LLVMGetInstructionOpcode LLVMGetInstructionParent
    LLVMGetIntTypeWidth LLVMGetIntrinsicDeclaration LLVMGetIntrinsicID LLVMGetLinkage LLVMGetMDKindIDInContext
    LLVMGetMDNodeNumOperands LLVMGetMDNodeOperands LLVMGetMDString LLVMGetMaskValue LLVMGetMetadata LLVMGetModuleContext
    LLVMGetModuleDataLayout LLVMGetModuleFlag LLVMGetNamedFunction LLVMGetNamedGlobal LLVMGetNamedMetadataNumOperands
    LLVMGetNamedMetadataOperands LLVMGetNextBasicBlock LLVMGetNextFunction LLVMGetNextGlobal LLVMGetNextGlobalAlias
    LLVMGetNextInstruction LLVMGetNextUse LLVMGetNumArgOperands LLVMGetNumIndices LLVMGetNumMaskElements
    LLVMGetNumOperands LLVMGetNumSuccessors LLVMGetOperand LLVMGetOrdering LLVMGetParam LLVMGetParamParent
    LLVMGetPointerAddressSpace LLVMGetPreviousInstruction LLVMGetReturnType LLVMGetStringAttributeAtIndex
    LLVMGetStringAttributeKind LLVMGetStringAttributeValue LLVMGetSuccessor LLVMGetTarget LLVMGetTargetFromTriple
    LLVMGetTypeAttributeValue LLVMGetTypeContext LLVMGetTypeKind LLVMGetUndef LLVMGetUnnamedAddress LLVMGetUser
    LLVMGetValueName2 LLVMGetVectorSize LLVMGetVisibility LLVMGetVolatile LLVMGlobalCopyAllMetadata
    LLVMGlobalGetValueType LLVMGlobalSetMetadata LLVMInitializeNVPTXAsmPrinter LLVMInitializeNVPTXTarget
    LLVMInitializeNVPTXTargetInfo LLVMInitializeNVPTXTargetMC LLVMInstructionClone LLVMInstructionEraseFromParent
    LLVMInstructionGetDebugLoc LLVMInt32TypeInContext LLVMInt64TypeInContext LLVMInt8TypeInContext LLVMIntTypeInContext
    LLVMIntrinsicGetName LLVMIntrinsicGetType LLVMIntrinsicIsOverloaded LLVMIsAArgument LLVMIsAConstant
    LLVMIsAConstantDataSequential LLVMIsAConstantExpr LLVMIsAConstantFP LLVMIsAConstantInt LLVMIsAExtractValueInst
    LLVMIsAFunction LLVMIsAGlobalValue LLVMIsAGlobalVariable LLVMIsAInlineAsm LLVMIsAInstruction LLVMIsAMDNode
    LLVMIsDeclaration LLVMIsExternallyInitialized LLVMIsFunctionVarArg LLVMIsGlobalConstant LLVMIsLiteralStruct
    LLVMIsNull LLVMIsPackedStruct LLVMIsStringAttribute LLVMIsThreadLocal LLVMIsTypeAttribute LLVMIsUndef
    LLVMLinkModules2 LLVMLookupIntrinsicID LLVMMDNodeInContext2 LLVMMDStringInContext2 LLVMMetadataAsValue
    LLVMModuleCreateWithNameInContext LLVMOffsetOfElement LLVMParseCommandLineOptions LLVMParseIRInContext2
    LLVMPointerType LLVMPositionBuilderBefore LLVMPreferredAlignmentOfGlobal LLVMPrintModuleToString
    LLVMPrintTypeToString LLVMPrintValueToString LLVMRemoveBasicBlockFromParent LLVMRemoveCallSiteEnumAttribute
    LLVMRemoveCallSiteStringAttribute LLVMRemoveEnumAttributeAtIndex LLVMRemoveStringAttributeAtIndex
    LLVMReplaceAllUsesWith LLVMRunPasses LLVMSetAlignment LLVMSetCurrentDebugLocation2 LLVMSetDataLayout
    LLVMSetExternallyInitialized LLVMSetFastMathFlags LLVMSetFunctionCallConv LLVMSetGlobalConstant LLVMSetInitializer
    LLVMSetInstructionCallConv LLVMSetLinkage LLVMSetMetadata LLVMSetOperand LLVMSetSection LLVMSetTarget
    LLVMSetTargetMachineAsmVerbosity LLVMSetThreadLocal LLVMSetUnnamedAddress LLVMSetValueName2 LLVMSetVisibility
    LLVMSetVolatile LLVMSizeOfTypeInBits LLVMStoreSizeOfType LLVMStripModuleDebugInfo LLVMStructCreateNamed
    LLVMStructGetTypeAtIndex LLVMStructTypeInContext LLVMTargetMachineEmitToMemoryBuffer LLVMTypeOf LLVMValueAsMetadata
    LLVMValueMetadataEntriesGetKind LLVMValueMetadataEntriesGetMetadata LLVMVectorType LLVMVerifyModule
    LLVMWriteBitcodeToMemoryBuffer
}
