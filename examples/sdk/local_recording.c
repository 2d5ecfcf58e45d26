// Profiles a part of itself to a file, with no controller.
//   cc local_recording.c $(pkg-config --cflags --libs sonde) -o local_recording
//   ./local_recording profile.sonde && sonde top profile.sonde --by phase
#include <sonde/sonde.h>
#include <stdio.h>
#include <stdlib.h>

enum { kCount = 2000000 };

static int compare(const void* a, const void* b) {
  const int left = *(const int*)a;
  const int right = *(const int*)b;
  return (left > right) - (left < right);
}

static int fail(void) {
  fprintf(stderr, "%s\n", sonde_last_error());
  return 1;
}

int main(int argc, char** argv) {
  static int numbers[kCount];
  if (sonde_record_start("cpu", 199) != 0) return fail();

  sonde_label_set("phase", "fill");
  for (int i = 0; i < kCount; i++) numbers[i] = rand();
  sonde_label_set("phase", "sort");
  qsort(numbers, kCount, sizeof numbers[0], compare);
  sonde_label_clear("phase");

  return sonde_record_stop(argc > 1 ? argv[1] : "profile.sonde") == 0 ? 0 : fail();
}
