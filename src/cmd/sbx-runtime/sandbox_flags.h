/*
 * The options that `sandbox` and `workspace start` share, as rows for a table of flags.  The
 * command's `struct options` must have the member `struct sandbox_options sandbox`.
 */
#pragma once

#include "cmd/sbx-runtime/command.h"
#include "sandbox/options.h"

/* The exit statuses of a command that runs a program in a sandbox, if that program never ran. */
enum { NO_SANDBOX = 125, NOT_EXECUTABLE = 126, NOT_FOUND = 127 };

#define LIMIT(kind, name, value, help) FLAG(options, sandbox.limits[kind], name, 0, value, help)

/* clang-format off */
#define SANDBOX_FLAGS \
	FLAG(options, sandbox.image, "image", 0, "NAME", "an OCI image, pulled if it is absent"), \
	FLAG(options, sandbox.rootfs, "rootfs", 0, "DIR", "a directory to use as a read-only image"), \
	FLAG(options, sandbox.user, "user", 'u', "USER[:GROUP]", "who runs the command"), \
	FLAG(options, sandbox.workdir, "workdir", 'w', "DIR", "the working directory"), \
	FLAG(options, sandbox.isolation, "isolation", 0, "process|gvisor|microvm|wasm", \
	     "the isolation level"), \
	FLAG(options, sandbox.binds, "bind", 0, "SRC:DST", "share a file or directory, writable"), \
	FLAG(options, sandbox.ro_binds, "ro-bind", 0, "SRC:DST", "share a file or directory, read-only"), \
	FLAG(options, sandbox.overlays, "overlay", 0, "SRC:DST", "share a directory, but not changes"), \
	FLAG(options, sandbox.env_files, "env-file", 0, "FILE", "set the variables in this file"), \
	FLAG(options, sandbox.env, "env", 'e', "NAME[=VALUE]", "set a variable, or pass yours on"), \
	FLAG(options, sandbox.from, "from", 0, "NAME", "start from this snapshot"), \
	FLAG(options, sandbox.copy, "copy", 0, NULL, "copy that snapshot into memory, with no overlay"), \
	FLAG(options, sandbox.allow, "allow", 0, "DESTINATION", "a host, *.domain or range to reach"), \
	FLAG(options, sandbox.allow_read, "allow-read", 0, "DESTINATION", "the same, for GET and HEAD only"), \
	FLAG(options, sandbox.secrets, "secret", 0, "NAME@HOST", "use $NAME at HOST, unseen inside"), \
	FLAG(options, sandbox.deny, "deny", 0, "DESTINATION", "an exception to --allow"), \
	FLAG(options, sandbox.deterministic, "deterministic", 0, NULL, \
	     "fix addresses, hash seeds, time zone and CPU count"), \
	LIMIT(LIMIT_CPU_TIME, "cpu-time", "SECONDS", "CPU time of all its processes"), \
	LIMIT(LIMIT_MEMORY, "memory", "SIZE", "memory (default 512MiB)"), \
	LIMIT(LIMIT_CPUS, "cpus", "N", "CPUs' worth of time, such as 0.5 (default 1)"), \
	LIMIT(LIMIT_PIDS, "pids", "N", "processes and threads (default 512)"), \
	LIMIT(LIMIT_FILES, "files", "N", "open files in each process (default 4096)"), \
	LIMIT(LIMIT_INODES, "inodes", "N", "files there (default: one for each 2KiB)"), \
	LIMIT(LIMIT_DISK_BANDWIDTH, "disk-bandwidth", "SIZE", "bytes a second on the host's disks"), \
	LIMIT(LIMIT_DISK_IOPS, "disk-iops", "N", "operations a second on the host's disks")
/* clang-format on */

/* Chooses the exit status and adds the advice that fit a sandbox's failure.  Returns the error. */
int sandbox_explain_failure(struct invocation *call, struct error *err);
