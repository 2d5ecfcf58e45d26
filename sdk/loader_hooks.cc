// What the loader calls. This file is linked after all our other code, so that every static is
// initialized by then.

#include "sdk/preload.h"

extern "C" __attribute__((constructor)) void SondeLoaded() { sonde::OnLibraryLoaded(); }

extern "C" __attribute__((destructor)) void SondeExiting() { sonde::OnProgramExit(); }
