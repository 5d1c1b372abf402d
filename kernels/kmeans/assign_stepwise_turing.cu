// The same kernels for Turing, whose tensor cores take half a step at a time.
// target: sm_75
#include "assign_stepwise.cu"
