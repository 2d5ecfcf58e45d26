// Spins for 3 ms. It is linked without a build id, so that each copy of it is another binary.
#include "spin.h"

int main(void) { spin(0.003); }
