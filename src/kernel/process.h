/* Processes held by pidfd, so that a signal never reaches a reused pid. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/*
 * Like fork(), with CLONE_* flags.  The child is born in the cgroup unless cgroup_fd is negative.
 * The parent gets a pidfd unless `pidfd` is NULL.
 */
pid_t process_fork(uint64_t flags, int cgroup_fd, int *pidfd, struct error *err);

/* Returns a pidfd. */
int process_open(pid_t pid, struct error *err);

/* The numbers in /proc/PID/stat from the third on, counted as in proc(5).  Pid 0 is the caller. */
enum { PROCESS_STAT_FIELDS = 53 };
int process_read_stat(pid_t pid, uint64_t fields[static PROCESS_STAT_FIELDS], struct error *err);

/* With the pid, the start time names one process for as long as the host is up. */
int process_start_time(pid_t pid, uint64_t *ticks, struct error *err);

/* Returns a pidfd, or -ESRCH if that process has ended, even if nobody has reaped it yet. */
int process_find(pid_t pid, uint64_t start_time, struct error *err);

int process_signal(int pidfd, int signal, struct error *err);

/* Waits for the process to end.  False means that the deadline (0: none) came first. */
bool process_wait_until(int pidfd, int64_t deadline_ms);

/* Reaps a child and returns its status as wait() gives it. */
int process_wait(int pidfd, struct error *err);

/* That status as a shell shows it: 128+N for signal N. */
int process_shell_status(int status);

/* Both in one. */
int process_reap(int pidfd, struct error *err);

/*
 * The wait() status of another's child that has ended.  Before Linux 6.15 it is -1 if the parent
 * has reaped it already.
 */
int process_peek_status(pid_t pid, int pidfd);

/* Gives every signal its default disposition and unblocks it, for a program about to start. */
void process_reset_signals(void);
