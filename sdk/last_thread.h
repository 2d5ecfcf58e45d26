// A program whose main thread calls pthread_exit ends with its last thread. The SDK's threads must
// not keep it alive.
#pragma once

namespace sonde {

// Call it on the main thread, which in a child of fork is the one that forked. It costs nothing
// until that thread ends by itself.
void ExitWithLastThreadOfProgram();

}  // namespace sonde
