/* Starting, signalling and waiting for processes by pidfd, so that a reused pid is never hit. */
#pragma once

#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/*
 * Forks with extra CLONE_* flags, and returns the child's pid, or 0 in the child.  The child starts
 * in the cgroup `cgroup_fd` unless that is negative.  The parent gets a pidfd unless `pidfd` is
 * NULL.
 */
pid_t process_fork(uint64_t flags, int cgroup_fd, int *pidfd, struct error *err);

/*
 * Starts `function` in a sibling process that takes the caller's memory over, which costs 0.3 ms
 * less than a fork.  Returns its pid, and stores its pidfd unless `pidfd` is NULL.
 *
 * The two share that memory.  So the caller must then exit without using the heap, or more than a
 * few KiB of further stack.  `function` must not return.
 */
pid_t process_hand_over(int (*function)(void *context), void *context, int *pidfd,
			struct error *err);

/*
 * Calls `function` in a short-lived child process that shares the caller's memory, for a step that
 * cannot be undone.  The function returns 0 or an errno.  Returns 0, or -1 with errno set.
 */
int process_call(int (*function)(void *context), void *context);

/*
 * Returns whether a child that was just forked has been sent SIGKILL already, without waiting for
 * it.  Always false before Linux 5.15.
 */
bool process_was_killed(int pidfd);

/* Returns a pidfd for `pid`, which the caller must close. */
int process_open(pid_t pid, struct error *err);

enum { PROCESS_STAT_FIELDS = 53 };

/*
 * Reads the numbers in /proc/PID/stat into fields[3] and up, indexed as in proc(5).  Pid 0 is the
 * caller.
 */
int process_read_stat(pid_t pid, uint64_t fields[static PROCESS_STAT_FIELDS], struct error *err);

/*
 * Reads a process's start time in clock ticks.  With the pid, it identifies the process until
 * reboot.
 */
int process_start_time(pid_t pid, uint64_t *ticks, struct error *err);

/*
 * Returns a pidfd for the process with this pid and start time.  Fails with ESRCH if that process
 * has ended, even if it has not been reaped yet.
 */
int process_find(pid_t pid, uint64_t start_time, struct error *err);

/*
 * Sets a handler for SIGCHLD that continues each child as soon as it stops.  *before is the earlier
 * action, for the caller to restore.
 */
void process_continue_children(struct sigaction *before);

/* Returns a process's pid in its own pid namespace, or 0 if it has been reaped. */
pid_t process_inner_pid(int pidfd);

/* Sends a signal to the process behind a pidfd. */
int process_signal(int pidfd, int signal, struct error *err);

/*
 * Waits for a process to end, without reaping it.  Returns false if the deadline passes first; a
 * deadline of 0 is none.
 */
bool process_wait_until(int pidfd, int64_t deadline_ms);

/* Waits for a child process to end, reaps it, and returns its wait() status. */
int process_wait(int pidfd, struct error *err);

/* Converts a wait() status to a shell's: the exit code, or 128+N for signal N. */
int process_shell_status(int status);

/* Does the same as process_wait(), but returns the status as process_shell_status() gives it. */
int process_reap(int pidfd, struct error *err);

/* Reaps a child process, which is first killed if it has not ended by the deadline. */
void process_reap_by(int pidfd, int64_t deadline_ms);

/*
 * Returns the wait() status of an ended process that is not the caller's child.  Before Linux 6.15,
 * returns -1 if its parent has already reaped it.
 */
int process_peek_status(pid_t pid, int pidfd);

/* Gives every signal its default disposition and unblocks it, for a program about to start. */
void process_reset_signals(void);

/* How many cpu_set_t hold the most CPUs that Linux supports.  One is too few on a large host. */
enum { PROCESS_CPU_SETS = 8192 / CPU_SETSIZE };

/* Returns the number of CPUs that this process may run on. */
size_t process_count_cpus(void);
