/*
 * sbx-patch prints a patch of the files that sbx-review passes to it: see protocol/review.h.
 *
 * The files are hostile, and libraries parse them.  So this program gives up root, can open
 * nothing, and has bounds on its memory and CPU time.
 */
#include <git2.h>
#include <seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "cmd/sbx-patch/format.h"
#include "kernel/creds.h"
#include "kernel/namespace.h"
#include "kernel/unixsock.h"

enum { NOBODY = 65534, MAX_CPU_S = 600 };

#ifdef __SANITIZE_ADDRESS__
#define MAX_MEMORY RLIM_INFINITY /* ASan maps terabytes */
#else
#define MAX_MEMORY (1 << 30)
#endif

static int confine(struct error *err)
{
	static const int calls[] = {
		SCMP_SYS(recvmsg), SCMP_SYS(sendmsg), SCMP_SYS(pread64), SCMP_SYS(write),
		SCMP_SYS(close),   SCMP_SYS(brk),     SCMP_SYS(mmap),    SCMP_SYS(munmap),
		SCMP_SYS(mremap),  SCMP_SYS(madvise), SCMP_SYS(futex),   SCMP_SYS(exit_group),
	};

	if (geteuid() == 0 && !namespace_in_user())
		TRY(creds_switch(&(struct creds){ NOBODY, NOBODY }, 0 /* reserve */, err));
	/* These fail only if the caller's limit is lower already. */
	setrlimit(RLIMIT_AS, &(struct rlimit){ MAX_MEMORY, MAX_MEMORY });
	setrlimit(RLIMIT_CPU, &(struct rlimit){ MAX_CPU_S, MAX_CPU_S });
	if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
		return error_sys(err, "confine sbx-patch");

	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int result = filter ? 0 : -ENOMEM;
	for (size_t i = 0; result == 0 && i < COUNT_OF(calls); i++)
		result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, calls[i], 0);
	if (result == 0)
		result = seccomp_load(filter);
	seccomp_release(filter);
	errno = -result;
	return result < 0 ? error_sys(err, "confine sbx-patch") : 0;
}

/* Prints the patch of the next file.  Returns 0 if there is none, and otherwise 1. */
static int print_next(struct error *err)
{
	AUTO_FD int no_fd = -1, old_fd = -1, new_fd = -1;
	struct patch_entry entry = { 0 };
	char byte;

	int size = (int)unixsock_receive(REVIEW_FD, &entry, sizeof entry - 1, &no_fd, err);
	if (size <= 0)
		return size;
	TRY((int)unixsock_receive(REVIEW_FD, &byte, 1, &old_fd, err));
	TRY((int)unixsock_receive(REVIEW_FD, &byte, 1, &new_fd, err));
	TRY(format_entry(&entry, old_fd, new_fd, err));
	return ferror(stdout) ? error_sys(err, "write the patch") : 1;
}

static int run(struct error *err)
{
	int more;

	if (git_libgit2_init() < 0)
		return error_set(err, EIO, "start libgit2: %s", git_error_last()->message);
	TRY(confine(err));
	while ((more = print_next(err)))
		TRY(more);
	if (fflush(stdout) != 0)
		return error_sys(err, "write the patch");
	return message_send(CHANNEL(REVIEW_FD), MESSAGE_READY, 0, -1 /* no fd */, err);
}

int main(int argc, char **argv)
{
	struct error err = { 0 };

	if (argc != 1 || isatty(REVIEW_FD)) {
		fprintf(stderr, "%s: this program is for sbx-runtime to call\n", argv[0]);
		return 2;
	}

	int result = run(&err);
	if (result < 0)
		message_send_error(CHANNEL(REVIEW_FD), &err);
	_exit(result < 0); /* the libraries' exit handlers would be refused their calls */
}
