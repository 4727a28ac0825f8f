// Stands in for the toolkit's header where that is not installed. Only host code calls these functions.
#pragma once

#include <driver_types.h>

extern "C" {
cudaError_t cudaProfilerStart(void);
cudaError_t cudaProfilerStop(void);
}
