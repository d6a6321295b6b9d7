/*
 * `probe JOB ARGUMENT...` tries things from inside a container.  It reports, and the tests judge.
 */
#pragma once

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ARRAY_EACH(item, array)                      \
	for (__typeof__(&(array)[0]) item = (array); \
	     item < (array) + sizeof(array) / sizeof *(array); item++)

/* Returns a negative number, with errno set, if it fails. */
typedef long trial(const void *context);

/* "ok", or the name of errno. */
const char *outcome_of(long result);

/* The same for a trial in a child process, or the name of the signal that ended that. */
const char *outcome_in_child(trial *run, const void *context);

long number(const char *text);

/* `args` ends with NULL and has as many as main.c asks for.  The result is the exit status. */
typedef int job(char **args);

job job_refused, job_yield, job_working, job_recent, job_tuning;
job job_hog, job_hold, job_fork, job_spin;
job job_connect, job_serve;
job job_set_id, job_swap;
job job_tuned, job_securebits, job_kill_at_birth;
job job_notify, job_manager;
