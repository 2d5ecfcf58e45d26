// The few kernel fields that the programs read. libbpf finds their offsets at load time.
#pragma once

#include "bpf/portable.h"
// Needs the above.
#include <bpf/bpf_core_read.h>

#define SONDE_PF_KTHREAD 0x00200000
#define SONDE_INITIAL_PID_NAMESPACE 0xeffffffcU
#define SONDE_MAX_PID_NAMESPACE_LEVEL 32

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
  unsigned int inum;
};

struct pid_namespace {
  struct ns_common ns;
};

struct upid {
  int nr;
  struct pid_namespace* ns;
};

struct pid {
  unsigned int level;
  struct upid numbers[1];
};

struct qstr {
  const unsigned char* name;
};

struct dentry {
  struct qstr d_name;
};

struct path {
  struct dentry* dentry;
};

struct file {
  struct path f_path;
};

struct mm_struct {
  unsigned long end_code;
  unsigned long start_stack;
  struct file* exe_file;
};

struct vm_area_struct {
  unsigned long vm_end;
};

struct thread_struct {
  unsigned long fsbase;
};

struct task_struct {
  unsigned int flags;
  int pid;
  int tgid;
  struct task_struct* group_leader;
  struct pid* thread_pid;
  struct mm_struct* mm;
  __u64 start_time;
  __u64 self_exec_id;
  unsigned long sas_ss_sp;
  unsigned long sas_ss_size;
  char comm[16];
  struct thread_struct thread;
};

struct seq_file;

struct bpf_iter_meta {
  struct seq_file* seq;
};

struct bpf_iter__task {
  struct bpf_iter_meta* meta;
  struct task_struct* task;
};

#pragma clang attribute pop
