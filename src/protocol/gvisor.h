/*
 * The paths that the isolation level gvisor, its runner sbx-gvisor, and sbx-enter share.  The jail
 * is the container around the runner and gVisor.  Their values must not change: see runner_spec.h.
 */
#pragma once

#include <stdint.h>

/* Paths inside gVisor. */
#define ENTER_PROGRAM "/dev/.sbx-enter"
#define ENTER_FILTER_DIR "/dev/.sbx-brief" /* read-only; holds ENTER_FILTERS */
#define ENTER_STATUS_DIR "/dev/.sbx-news"  /* holds ENTER_STATUS */

/* The files with the workload's compiled seccomp filters, in load order. */
#define ENTER_FILTERS                           \
	{                                       \
		"first-filter", "second-filter" \
	}

/*
 * The file that sbx-enter creates to show that gVisor has started.  As a reaper, sbx-enter later
 * writes the workload's wait() status to it.  The workload can write to it too.
 */
#define ENTER_STATUS "status"

/* The source of ENTER_STATUS_DIR in the jail: a tiny tmpfs, since the workload can fill it. */
#define GVISOR_STATUS_DIR "/run/news"

/*
 * With the argument ENTER_HANDOVER, sbx-enter's stdin is a socket to the runner.  One packet comes
 * for each of the workload's first PROGRAM_FDS descriptors, with that descriptor if it is to be
 * open.  As a reaper, sbx-enter later sends the workload's wait() status there.
 */
#define ENTER_HANDOVER "handover"

/*
 * runsc takes JSON, and replaces bytes that are not UTF-8.  So in sbx-enter's arguments and
 * variables, each byte above 127 and ENTER_ESCAPE itself become ENTER_ESCAPE and two hex digits.
 */
#define ENTER_ESCAPE '\x7f'

/* What the init of a workspace is sent about a supervised exec, with the exec's command_link.h. */
struct enter_command {
	uint64_t mark; /* see cmd/sbx-enter/internal.h */
	int32_t pid;   /* of its first process, inside gVisor */
	int32_t unused;
};
