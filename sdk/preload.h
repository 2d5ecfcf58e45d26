// The SDK in a program that never calls it, configured by the environment as <sonde/sonde.h> says.
// For the loader's thread. Neither does anything in a program that merely links the library.
#pragma once

namespace sonde {

void OnLibraryLoaded() noexcept;
void OnProgramExit() noexcept;

}  // namespace sonde
