// For tests that put libsonde into LD_PRELOAD.
#pragma once

#include "tests/support/test.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SKIP_UNLESS_PRELOADABLE() \
  SKIP_TEST("needs a libsonde without a sanitizer, which any program can load")
#else
#define SKIP_UNLESS_PRELOADABLE() static_cast<void>(0)
#endif
