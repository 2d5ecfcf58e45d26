// The usual BPF profiler, to measure against: the kernel walks frame pointers, and a map counts.
#include "bpf/portable.h"

char program_license[] SEC("license") = "Dual BSD/GPL";

__u32 target_pid = 0;
__u64 samples = 0;

struct stack_key {
  __s32 kernel_stack;
  __s32 user_stack;
};

struct {
  __uint(type, BPF_MAP_TYPE_STACK_TRACE);
  __uint(max_entries, 16384);
  __type(key, __u32);
  __uint(value_size, 127 * sizeof(__u64));
} stacks SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 16384);
  __type(key, struct stack_key);
  __type(value, __u64);
} counts SEC(".maps");

SEC("perf_event")
int peer_tick(void* event) {
  if (bpf_get_current_pid_tgid() >> 32 != target_pid) return 0;
  const struct stack_key key = {bpf_get_stackid(event, &stacks, 0),
                                bpf_get_stackid(event, &stacks, BPF_F_USER_STACK)};
  const __u64 one = 1;
  __u64* count = bpf_map_lookup_elem(&counts, &key);
  if (count) {
    __sync_fetch_and_add(count, 1);
  } else {
    bpf_map_update_elem(&counts, &key, &one, BPF_NOEXIST);
  }
  ++samples;  // The target has one thread.
  return 0;
}
