// Knows nothing of the SDK. It and a child that does not exec each spin for half a second.
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

FRAME void in_parent(void) { spin(0.5); }
FRAME void in_child(void) { spin(0.501); }

int main(void) {
  if (fork() == 0) {
    in_child();
    return 0;
  }
  in_parent();
  int status = 0;
  wait(&status);
  return status != 0;
}
