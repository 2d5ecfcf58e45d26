// Built twice, as libraries that differ only in the name of the function that spins, so that each
// fits where the other has been.
#include "spin.h"

FRAME void TWIN(double seconds) { spin(seconds); }

void run(double seconds) {
  TWIN(seconds);
  KEEP_FRAME();
}
