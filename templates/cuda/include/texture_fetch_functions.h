// clang includes this header up to version 21. It has been empty since CUDA 12, and CUDA 13 lacks it.
