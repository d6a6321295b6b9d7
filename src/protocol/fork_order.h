/*
 * What a pool's worker sends to a template, to have a copy of the interpreter put into its sandbox.
 * pool/template.h gives the whole design.  The receiver is sbx-fork.so, which is inside the
 * template and has none of the runtime's libraries, so these packets are not frames.
 *
 *     worker -> template   a struct fork_order, which passes FORK_FDS descriptors or fewer
 *     child  -> worker     on the reply socket: an int32_t, 0 once it is in the namespaces
 *     worker -> child      once the child is in the cgroup: ".", or a command for AppArmor that
 *                          passes the file to write it to
 *     child  -> worker     an int32_t, 0 once it has the sandbox's ids, capabilities and label
 *
 * Any other int32_t is an errno.  An order that passes only the reply socket asks whether the
 * template is alive, and gets a 0.
 */
#pragma once

#include <stdint.h>

/* The child's pid in its sandbox.  Pid 2 is the process that forks it there, and then exits. */
enum { FORK_COMMAND_PID = 3 };

enum { FORK_MAX_GROUPS = 256, FORK_MAX_PATH = 4096 };

/* The places of the descriptors that an order passes. */
enum {
	FORK_REPLY,
	FORK_PROGRAM,                 /* the four that become the child's descriptors 0 to 3 */
	FORK_USER = FORK_PROGRAM + 4, /* the user namespace */
	FORK_PID,                     /* the pid namespace */
	FORK_OTHERS,                  /* up to six more namespaces */
	FORK_FDS = FORK_OTHERS + 6,
};

struct fork_order {
	uint64_t bounding, permitted, effective; /* capabilities; the other sets are empty */
	uint32_t uid, gid, group_count, groups[FORK_MAX_GROUPS];
	char cwd[FORK_MAX_PATH];
};
