// A C++11 program with the SDK inside, configured by the environment. It exits with 0 if all went
// well. Usage: embedding SCENARIO [PATH]

#include <dirent.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <sonde/sonde.hpp>
#include <thread>

#include "spin.h"

extern "C" {
FRAME void three_parts() { spin(0.45); }
FRAME void one_part() { spin(0.15); }
}

namespace {

std::atomic<pid_t> connected_pid;

void Require(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "%s failed; the last error is: %s\n", what, sonde::LastError());
  _exit(1);
}

void Say(const char* word) {
  std::puts(word);
  std::fflush(stdout);
}

sonde::Options OptionsOf(const char* service) {
  sonde::Options options;
  options.service = service;
  options.log_context = &connected_pid;
  options.log = [](void* context, int, const char* line) {
    dprintf(STDERR_FILENO, "%s\n", line);
    if (std::strstr(line, "connected to") == line) {
      *static_cast<std::atomic<pid_t>*>(context) = getpid();
    }
  };
  return options;
}

void AwaitConnection() {
  while (connected_pid != getpid()) usleep(5000);
}

void AwaitFile(const char* path) {
  while (access(path, F_OK) != 0) usleep(10000);
}

int CountDescriptors() {
  DIR* folder = opendir("/proc/self/fd");
  int count = 0;
  while (readdir(folder) != nullptr) ++count;
  closedir(folder);
  return count;
}

void AwaitChildren() {
  for (int status = 0; wait(&status) > 0;) Require(status == 0, "a child");
}

void Work() {
  const sonde::ScopedLabel outer("tenant", "acme");
  {
    const sonde::ScopedLabel inner("tenant", std::string("zeta"));
    one_part();
  }
  three_parts();
}

void WorkOnTwoThreads() {
  std::thread other(Work);
  Work();
  other.join();
}

// Works once `path` exists, and then waits to be killed.
void Labelled(const char* path) {
  const sonde::Agent agent(OptionsOf("labelled"));
  Require(agent.ok(), "sonde_start");
  Say("started");
  AwaitFile(path);
  WorkOnTwoThreads();
  Say("worked");
  pause();
}

void Record(const char* path) {
  sonde::Recording recording("cpu", 199);
  Require(recording.ok(), "sonde_record_start");
  Require(sonde::Recording().code() == SONDE_ERROR_CONFLICT, "refusing a second recording");
  WorkOnTwoThreads();
  Require(recording.Stop("/dev/null/profile.sonde") < 0, "refusing a bad folder");
  Require(recording.Stop("profile.txt") == SONDE_ERROR_INVALID, "refusing a bad extension");
  Require(recording.Stop(path) == 0, "sonde_record_stop");
  Require(sonde_record_stop(path) == SONDE_ERROR_NOT_FOUND, "refusing a second stop");
}

// Forks while connected and recording.
void Prefork(const char* path) {
  const int descriptors = CountDescriptors();
  const sonde::Agent agent(OptionsOf("master"));
  AwaitConnection();
  sonde::Recording recording;
  Require(recording.ok(), "sonde_record_start");
  for (int i = 0; i < 3; ++i) {
    if (fork() != 0) continue;
    Require(CountDescriptors() <= descriptors, "closing the parent's descriptors");
    Require(sonde_record_stop(path) == SONDE_ERROR_NOT_FOUND, "stopping the parent's recording");
    const sonde::Agent own(OptionsOf("worker"));
    Require(own.ok(), "sonde_start in a worker");
    pause();
  }
  one_part();
  Require(recording.Stop(path) == 0, "sonde_record_stop");
  Say("worked");
  AwaitChildren();
}

// Forks at many points of the agent's start, which is when it holds the most locks.
void ForkWhileStarting() {
  const sonde::Agent agent(OptionsOf("parent"));
  for (int i = 0; i < 12; ++i) {
    usleep(1000 * i);
    if (fork() != 0) continue;
    const sonde::Agent own(OptionsOf("child"));
    AwaitConnection();
    std::exit(0);
  }
  AwaitChildren();
}

// The child outlives the parent, and so finds the parent's spool abandoned.
void Daemonize() {
  const sonde::Agent agent(OptionsOf("starter"));
  AwaitConnection();
  const pid_t parent = getpid();
  if (fork() != 0) _exit(0);
  while (getppid() == parent) usleep(5000);
  const sonde::Agent own(OptionsOf("daemon"));
  AwaitConnection();
  Say("connected");
  pause();
}

void ExitMidRecording(const char* path) {
  const sonde::Agent agent(OptionsOf("leaving"));
  AwaitFile(path);
  Require(sonde_record_start("cpu", 999) == 0, "sonde_record_start");
  std::thread([] { spin(600); }).detach();
  one_part();
  std::exit(7);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string scenario = argc > 1 ? argv[1] : "";
  const char* path = argc > 2 ? argv[2] : "";
  if (scenario == "labelled") Labelled(path);
  if (scenario == "record") Record(path);
  if (scenario == "prefork") Prefork(path);
  if (scenario == "fork-while-starting") ForkWhileStarting();
  if (scenario == "daemonize") Daemonize();
  if (scenario == "exit") ExitMidRecording(path);
}
