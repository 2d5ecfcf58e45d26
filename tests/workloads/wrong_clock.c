// Preloaded, it moves a program's wall clock by the seconds in the file $CLOCK_OFFSET_FILE, which
// may change while the program runs. The other clocks stay real.
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static long long offset(void) {
  const char* path = getenv("CLOCK_OFFSET_FILE");
  const int fd = path != NULL ? open(path, O_RDONLY | O_CLOEXEC) : -1;
  if (fd < 0) return 0;
  char text[32] = {0};
  const ssize_t size = read(fd, text, sizeof text - 1);
  close(fd);
  return size > 0 ? strtoll(text, NULL, 10) : 0;
}

int clock_gettime(clockid_t clock, struct timespec* now) {
  if (syscall(SYS_clock_gettime, clock, now) != 0) return -1;
  if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE) now->tv_sec += offset();
  return 0;
}

int gettimeofday(struct timeval* now, void* zone) {
  if (syscall(SYS_gettimeofday, now, zone) != 0) return -1;
  now->tv_sec += offset();
  return 0;
}

time_t time(time_t* out) {
  struct timespec now = {0};
  clock_gettime(CLOCK_REALTIME, &now);
  if (out != NULL) *out = now.tv_sec;
  return now.tv_sec;
}
