#pragma once

// For code that compiles both as device code and as plain C++.
#ifdef __CUDACC__
#define SHAKEDOWN_DEVICE __device__ __forceinline__
#define SHAKEDOWN_UNROLL _Pragma("unroll")
#else
#define SHAKEDOWN_DEVICE inline
#define SHAKEDOWN_UNROLL
#endif
