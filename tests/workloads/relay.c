// A library that calls the next function of a list, which ends in a null pointer, or else spins.
#include "spin.h"

typedef void Relay(void* const* rest, double seconds);

void relay(void* const* rest, double seconds) {
  if (*rest) {
    ((Relay*)*rest)(rest + 1, seconds);
  } else {
    spin(seconds);
  }
  KEEP_FRAME();
}
